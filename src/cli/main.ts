#!/usr/bin/env node
import { createRequire } from 'node:module';
import { type Arguments, HELP, parseArguments } from './arguments.ts';
import { EXIT, UsageError } from './exit.ts';
import { warn } from './warn.ts';

/** Each is imported late, so that help and a mistyped flag answer without loading the SDK. */
async function run(args: Arguments): Promise<number> {
  if (args.help || args.version) {
    console.log(args.help ? HELP : createRequire(import.meta.url)('agentchart/package.json').version);
    return EXIT.completed;
  }
  if (args.view) return (await import('./view.ts')).view(args);
  return args.print ? (await import('./print.ts')).print(args) : (await import('./chat/chat.ts')).chat(args);
}

let args: Arguments | undefined;
try {
  args = parseArguments(process.argv.slice(2), process.env);
  process.exitCode = await run(args);
} catch (error) {
  warn(error instanceof Error ? error.message : String(error));
  process.exitCode = error instanceof UsageError ? EXIT.usage : EXIT.failed;
}

// The user's module may hold a pool or an MCP server open, which only the end of the process closes.
if (args?.agent ?? args?.source) {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit();
}
