import { isRecord, type JsonSchema, partsOfSchema } from '../../integration.ts';

const KEYWORD = 'x-mcp-header';
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const TYPES: unknown[] = ['string', 'integer', 'boolean'];

/** MCP has a client leave out a tool that asks in a wrong way for its inputs to be copied to HTTP headers. */
export function checkHeaders(inputSchema: JsonSchema): void {
  const taken = new Set<string>();
  for (const { schema, path } of partsOfSchema(inputSchema)) {
    if (!isRecord(schema) || !(KEYWORD in schema)) continue;
    const name = schema[KEYWORD];
    const flaw = (what: string): Error => new Error(`Its ${KEYWORD} ${JSON.stringify(name)} ${what}.`);
    if (typeof name !== 'string' || !HEADER_NAME.test(name)) throw flaw('is no name for a header');
    if (path.length === 0 || path.some((key, at) => at % 2 === 0 && key !== 'properties'))
      throw flaw('is not on a plain property');
    if (!TYPES.includes(schema.type)) throw flaw('is not on a string, an integer or a boolean');
    if (taken.has(name.toLowerCase())) throw flaw('comes twice');
    taken.add(name.toLowerCase());
  }
}
