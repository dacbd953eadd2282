import type { BetaTextBlockParam } from '@anthropic-ai/sdk/resources/beta';
import { fitInHistory } from '../../machines/agent/check-command.ts';
import { describeError, FailureError } from '../../machines/contract/failure.ts';
import { isBlank, plainCopy, type SystemPrompt } from '../../machines/messages/messages.ts';
import type { Overrides } from '../../machines/contract/settings.ts';
import { isLoaded, type Prompt } from '../anthropic/cache-markers.ts';
import type { Client } from '../anthropic/client.ts';
import { estimate } from '../history/estimate.ts';
import { type Listings, listingsOf, withListings } from '../tools/listing.ts';
import { checkToolNames, withMoveTools } from '../playbook/tools.ts';
import { type Toolset, toToolset } from '../tools/toolset.ts';
import type { AgentConfig } from './config.ts';
import { check, clientRule, systemRule } from './check-options.ts';
import type { SessionFacts } from './options.ts';

/** The client, the system prompt and the tools that a request is made with. */
export interface RequestConfig extends Omit<Prompt, 'messages'> {
  client: Client;
  /** With what `configure` and the tools' sources have changed. `tools` lacks what a system message can tell. */
  toolset: Toolset;
  listings: Listings;
  /** The names in `toolset` that a source has withdrawn. */
  gone: ReadonlySet<string>;
  /** The estimated tokens of the system prompt and the tools. */
  overhead: number;
}

interface Made {
  client: Client;
  system: SystemPrompt;
  toolset: Toolset;
}

const systemBlocks = (system: SystemPrompt): BetaTextBlockParam[] =>
  plainCopy<BetaTextBlockParam[]>(typeof system === 'string' ? [{ type: 'text', text: system }] : system).filter(
    (block) => !isBlank(block),
  );

export const configurationFailure = (message: string): FailureError =>
  new FailureError({ kind: 'configuration', message });

/** What one actor's factories made. Each runs once, or again on the next run if it failed. */
export class Factories {
  readonly #config: AgentConfig;
  readonly #facts: SessionFacts;
  readonly #made: Partial<Made> = {};
  #making: Promise<void> | undefined;
  #last: { overrides: Overrides; request: RequestConfig } | undefined;

  constructor(config: AgentConfig, facts: SessionFacts) {
    this.#config = config;
    this.#facts = facts;
  }

  make(): Promise<void> {
    this.#making ??= this.#runFactories().catch((error) => {
      this.#making = undefined;
      throw configurationFailure(
        `The session's context, client, system prompt or tools could not be made: ${describeError(error)}`,
      );
    });
    return this.#making;
  }

  /** The agent's own tools, once they are known. */
  get toolset(): Toolset | undefined {
    return this.#config.toolset ?? this.#made.toolset;
  }

  requestConfig(overrides: Overrides): RequestConfig {
    if (this.#last?.overrides === overrides) return this.#last.request;
    const { client = this.#config.defaultClient, system: ownSystem = '', toolset: ownTools = new Map() } = this.#made;
    try {
      const { playbook } = this.#config.options;
      const chosen: Toolset = overrides.tools ? toToolset(overrides.tools, ownTools) : ownTools;
      const withMoves = (tools: Toolset): Toolset => (playbook ? withMoveTools(playbook, tools) : tools);
      const given = withMoves(chosen);
      const listings = listingsOf(given);
      const { toolset, gone } = withListings(given, listings);
      const declared = new Map(overrides.tools && fitInHistory(overrides.tools) ? withMoves(ownTools) : given);
      // The cache does not mind a change of deferred tools.
      for (const [name, entry] of toolset) if (!isLoaded(entry.definition)) declared.set(name, entry);
      const tools = Array.from(declared.values(), ({ definition }) => definition);
      const system = systemBlocks(overrides.system ?? ownSystem);
      const overhead = estimate([tools.filter(isLoaded), system]);
      this.#last = { overrides, request: { client, toolset, listings, gone, tools, system, overhead } };
      return this.#last.request;
    } catch (error) {
      throw configurationFailure(describeError(error));
    }
  }

  /** Takes up what the tools' sources have changed. Until the next call, the session's tools stay as they are. */
  async refreshTools(overrides: Overrides): Promise<void> {
    const { listings } = this.requestConfig(overrides);
    await Promise.all(listings.keys().map((source) => source.refresh()));
    if (listings.entries().some(([source, listing]) => source.listing !== listing)) this.#last = undefined;
  }

  /** Closes the tools that a factory made. Shared tools are the host's to close. */
  async close(): Promise<void> {
    const making = this.#making;
    this.#making = undefined;
    // A factory may never answer, so tools that are still being made are closed whenever they come.
    if (this.#made.toolset) await this.#closeTools();
    else
      making?.then(
        () => this.#closeTools(),
        () => {},
      );
  }

  async #closeTools(): Promise<void> {
    const toolset = this.#config.toolset ? undefined : this.#made.toolset;
    this.#made.toolset = this.#last = undefined;
    await Promise.allSettled([...(toolset?.values() ?? [])].map(async ({ tool }) => tool?.close?.()));
  }

  async #runFactories(): Promise<void> {
    const { options, toolset } = this.#config;
    const { client, system, tools } = options;
    const made = this.#made;
    if (this.#facts.context === undefined && options.context)
      this.#facts.context = await options.context({ sessionId: this.#facts.sessionId });
    if (!made.client) {
      const own = typeof client === 'function' ? await client(this.#facts) : (client ?? this.#config.defaultClient);
      made.client = check(clientRule, own, 'client') ?? own;
    }
    if (made.system === undefined) {
      const own = typeof system === 'function' ? await system(this.#facts) : (system ?? '');
      made.system = check(systemRule, own, 'system') ?? own;
    }
    made.toolset ??= typeof tools === 'function' ? toToolset(await tools(this.#facts)) : toolset;
    if (options.playbook && made.toolset && !toolset) checkToolNames(options.playbook, made.toolset);
  }
}
