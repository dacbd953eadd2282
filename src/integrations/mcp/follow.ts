import type { Tool } from '../../index.ts';
import type { McpClient } from './listing.ts';

type ToolSource = NonNullable<Tool['source']>;

/** A tool, and the server's own words for it, by which a change shows. */
export interface Listed {
  tool: Tool;
  json: string;
}

/** Counts a client's announcements. It holds no listing, so those of ended sessions are freed. */
class Announcements {
  readonly #client: McpClient;
  #count = 0;
  #listening: Promise<void> | undefined;

  constructor(client: McpClient) {
    this.#client = client;
    client.setNotificationHandler?.('notifications/tools/list_changed', () => {
      this.#count += 1;
    });
  }

  /** From protocol 2026-07-28 on, a server tells only those who listen. One may have been missed while nobody did. */
  async count(): Promise<number> {
    if (this.#client.getProtocolEra?.() === 'modern') await (this.#listening ??= this.#listen());
    return this.#count;
  }

  async #listen(): Promise<void> {
    const end = (): void => {
      this.#listening = undefined;
      this.#count += 1;
    };
    const subscription = await this.#client.listen?.({ toolsListChanged: true }).catch((error) => {
      end();
      throw error;
    });
    void subscription?.closed.then(end);
  }
}

const announcements = new WeakMap<McpClient, Announcements>();

/** Lists a server's tools again when a session asks and the server has announced a change. */
class Follower implements ToolSource {
  first: readonly Tool[] = [];
  listing: ToolSource['listing'];
  readonly #announcements: Announcements;
  readonly #list: (isFirst: boolean) => Promise<Listed[]>;
  readonly #onError: (error: unknown) => void;
  /** Each tool that has ever been listed. A session's history may still name it. */
  readonly #known = new Map<string, Listed>();
  #heard = 0;
  #refreshing: Promise<void> | undefined;

  constructor(heard: Announcements, list: (isFirst: boolean) => Promise<Listed[]>, onError: (error: unknown) => void) {
    this.#announcements = heard;
    this.#list = list;
    this.#onError = onError;
  }

  async start(): Promise<Tool[]> {
    this.#heard = await this.#announcements.count();
    for (const listed of await this.#list(true)) this.#take(listed);
    this.first = this.#tools;
    return this.#tools;
  }

  /** A listing that is under way may have begun before the change that this session's own call made. */
  refresh(): Promise<void> {
    const relist = (): Promise<void> => this.#relist().catch(this.#onError);
    this.#refreshing = this.#refreshing?.then(relist, relist) ?? relist();
    return this.#refreshing;
  }

  get #tools(): Tool[] {
    return Array.from(this.#known.values(), ({ tool }) => tool);
  }

  /** Answers whether the tool is new or has changed. */
  #take({ tool, json }: Listed): boolean {
    if (this.#known.get(tool.name)?.json === json) return false;
    this.#known.set(tool.name, { tool: { ...tool, source: this }, json });
    return true;
  }

  async #relist(): Promise<void> {
    const count = await this.#announcements.count();
    if (count === this.#heard) return;
    this.#heard = count;
    const listed = await this.#list(false);
    const changed = listed.filter((each) => this.#take(each));
    const gone = new Set(this.#known.keys()).difference(new Set(listed.map(({ tool }) => tool.name)));
    const hasMoved = gone.symmetricDifference(new Set(this.listing?.gone)).size > 0;
    if (changed.length > 0 || hasMoved) this.listing = { tools: this.#tools, gone };
  }
}

/** The tools that `list` gives now, each with the source by which a session follows them. */
export function followTools(
  client: McpClient,
  list: (isFirst: boolean) => Promise<Listed[]>,
  onError: (error: unknown) => void,
): Promise<Tool[]> {
  const heard = announcements.getOrInsertComputed(client, () => new Announcements(client));
  return new Follower(heard, list, onError).start();
}
