#!/usr/bin/env node
import { HELP, parseArguments } from './arguments.ts';
import { EXIT, UsageError } from './exit.ts';
import { warn } from './warn.ts';

async function main(): Promise<number> {
  const args = parseArguments(process.argv.slice(2), process.env);
  if (args.help) {
    console.log(HELP);
    return EXIT.completed;
  }
  // Imported late, so that help and a mistyped flag answer without loading the SDK.
  return args.print ? (await import('./print.ts')).print(args) : (await import('./chat/chat.ts')).chat(args);
}

process.exitCode = await main().catch((error: unknown) => {
  warn(error instanceof Error ? error.message : String(error));
  return error instanceof UsageError ? EXIT.usage : EXIT.failed;
});
