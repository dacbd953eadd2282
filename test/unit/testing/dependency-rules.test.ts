import { expect, it } from 'vitest';
import { brokenRequestRule, text } from '../../../src/testing/index.ts';
import { assistant, params, user } from './conversation.ts';

const tool = (name, schema = {}, rest = {}) => ({ name, input_schema: { type: 'object', ...schema }, ...rest });
const call = (rest = {}) => ({ type: 'tool_use', id: 'a', name: 'f', input: {}, ...rest });
const result = (rest = {}) => ({ type: 'tool_result', tool_use_id: 'a', content: 'ok', ...rest });
const system = (...content) => ({ role: 'system', content });
const after = (messages, rest = {}) => params([user('hi'), ...messages], rest);
const replied = (blocks, rest = {}) => after([assistant(blocks), user('more')], rest);
const round = (use, answer, rest = {}) => after([assistant([call(use)]), user([result(answer)])], rest);
const withTools = (...tools) => params(undefined, { tools });
const F = { tools: [tool('f')] };

const serverCall = { type: 'server_tool_use', id: 's', name: 'server', input: {} };
const served = (type, content = []) => [serverCall, { type, tool_use_id: 's', content }];
const reference = { type: 'tool_reference', tool_name: 'f' };
const searchedTools = served('tool_search_tool_result', { tool_references: [reference] });
const change = (type, tool = { type: 'tool_reference', name: 'f' }) => ({ type, tool });
const define = (definition) => change('tool_addition', { type: 'tool_definition', definition });
const MCP = { type: 'mcp_toolset', mcp_server_name: 'crm' };
const dropsServer = system(change('tool_removal', { type: 'mcp_toolset_reference', server_name: 'crm' }));
const effort = { role: 'system', output_config: { effort: 'low' } };
const compaction = (rest = {}) => ({ type: 'compaction', content: 'Summary', ...rest });

const CODE = { type: 'code_execution_20260120', name: 'code_execution' };
const fromCode = (answer, rest = { container: 'c' }, later = []) =>
  after(
    [assistant([serverCall, call({ caller: { type: CODE.type, tool_id: 's' } })]), user([result(answer)]), ...later],
    { tools: [CODE], ...rest },
  );
const codeEnded = [assistant(served('code_execution_tool_result').slice(1)), user('more')];
const marker = { cache_control: { type: 'ephemeral' } };

const closed = (properties = {}) => ({ type: 'object', properties, additionalProperties: false });
const strict = (properties) => withTools(tool('f', closed(properties), { strict: true }));
const property = (schema) => withTools(tool('f', { properties: { a: schema } }));

const HEADS = { png: '\x89PNG\r\n\x1a\n', jpeg: '\xff\xd8\xff\xe0', gif: 'GIF89a', webp: 'RIFF\n\0\0\0WEBP' };
const image = (label, bytes) => ({
  type: 'image',
  source: { type: 'base64', media_type: `image/${label}`, data: btoa(bytes) },
});
const showing = (...blocks) => params([user(blocks)]);
const cites = (citation) => ({ ...text('So'), citations: [citation] });
const citing = (source, citation) => params([user([source]), assistant([cites(citation)]), user('more')]);
const DOCUMENT = { type: 'document', source: {} };
const WEB = { type: 'web_search_result_location' };
const signed = (signature) => replied([{ type: 'thinking', thinking: 'Hm', signature }, text('So')]);

it.each([
  ['an empty signature', signed(''), 'Invalid `signature`'],
  ['no signature', signed(undefined), 'Invalid `signature`'],
  ["a damaged signature of the kit's", signed('sig_1_2'), 'Invalid `signature`'],
  ["a reference in a tool's result to no tool", round({}, { content: [reference] }), "reference 'f' not found"],
  ['a found tool that is gone', replied(searchedTools, { tools: [tool('g')] }), "reference 'f' not found"],
  ['the addition of an unknown tool', after([system(change('tool_addition'))]), "reference 'f' not found"],
  ['a removal before the definition', after([system(change('tool_removal'), define(tool('f')))]), 'not found'],
  ['the removal of an unknown server', after([dropsServer], F), "reference 'crm' not found"],
  ['a change that names nothing', after([system({ type: 'tool_addition' })]), 'must refer to a tool'],
  ['an ill-formed definition', after([system(define(tool('a b')))]), 'tool.definition.name'],
  ['a change from the user', params([user([change('tool_removal')])], F), 'not allowed in user'],
  ['a change from the model', replied([change('tool_addition')], F), 'not allowed in assistant'],
  ['a forced tool that is not there', params(undefined, { ...F, tool_choice: { type: 'tool', name: 'g' } }), "'g' not"],
  ['an image in a system message', after([system(image('png', HEADS.png))]), 'not allowed in system'],
  ['a system message with nothing', after([{ role: 'system', output_config: {} }]), 'messages.1: needs'],
  ['a system message after text', after([assistant('So'), system(text('Note'))]), 'a system message must'],
  ['a server result with no call', replied(searchedTools.slice(1), F), 'must follow its call'],
  ['no container while code waits', fromCode({}, {}), 'its id is required'],
  ['a container with no id while code waits', fromCode({}, { container: { skills: [] } }), 'its id is required'],
  ['a container that no tool uses', params(undefined, { ...F, container: 'c' }), 'can only be provided'],
  ['a marker on a result for code', fromCode(marker), 'cannot have cache_control'],
  ['a marker inside one', fromCode({ content: [{ ...text('a'), ...marker }] }), 'cannot have cache_control'],
  ['an image for code', fromCode({ content: [image('png', HEADS.png)] }), 'must be text'],
  ['a running call with no wait tool', round({}, { status: 'running' }), '`wait` tool'],
  ['a toolset name that is not echoed', round({ toolset_name: 'browser' }, {}), '`toolset_name`'],
  ['a toolset name that the call lacks', round({}, { toolset_name: 'browser' }), '`toolset_name`'],
  ['an open strict tool', withTools(tool('f', {}, { strict: true })), 'additionalProperties'],
  ['an open object deep in one', strict({ a: { items: { anyOf: [{ type: ['object', 'null'] }] } } }), 'additionalProp'],
  ['a property name with brackets', withTools(tool('f', { properties: { 'a[b]': {} } })), 'property keys'],
  ['a long property name', withTools(tool('f', { properties: { ['a'.repeat(65)]: {} } })), 'property keys'],
  ['an unknown type', property({ type: 'int' }), '2020-12'],
  ['a tuple of an older draft', property({ items: [{}] }), '2020-12'],
  ['a flag for a bound', property({ minimum: 0, exclusiveMinimum: true }), '2020-12'],
  ['a long tool name', withTools(tool('a'.repeat(129))), 'tools.0.name'],
  ['a long name in a call', round({ name: 'a'.repeat(201) }, {}), 'at most 200'],
  ['a marker on a deferred tool', withTools(tool('f', {}, { defer_loading: true, ...marker })), 'deferred'],
  ['an image of another type', showing(image('bmp', 'BM')), 'media_type must be'],
  ...Object.entries(HEADS).map(([format, head]) => [
    `a mislabelled ${format}`,
    round({}, { content: [image(format === 'png' ? 'gif' : 'png', head)] }),
    `appears to be a image/${format}`,
  ]),
  ['a citation of a missing document', citing(DOCUMENT, { type: 'page_location', document_index: 1 }), 'citations.0'],
  [
    'one of a missing result',
    citing(DOCUMENT, { type: 'search_result_location', search_result_index: 0 }),
    'citations',
  ],
  ['one of a missing web search', replied([cites(WEB)]), 'citations.0'],
])('refuses %s', (_, body, message) => expect(brokenRequestRule(body)).toContain(message));

it.each([
  ['an opaque signature', signed(btoa('opaque '.repeat(40)))],
  ['a reference to a tool', round({}, { content: [reference] }, F)],
  ['a found member of a toolset', replied(searchedTools, { tools: [MCP] })],
  ['a stale reference before a summary', replied([...searchedTools, compaction()])],
  ['a closing addition', after([system(text('Note'), change('tool_addition'))], F)],
  ['a defined tool, then its removal', after([system(define(tool('f')), change('tool_removal'))])],
  ['a tool that a summary defines', replied([compaction({ tool_changes: [define(tool('f'))] }), ...searchedTools])],
  ['the removal of a server', after([dropsServer], { tools: [MCP] })],
  ['a system message after a server result', after([assistant(searchedTools), system(text('Note'))], F)],
  ['an effort alone', after([effort, assistant('So'), { ...effort, content: [] }, user('more'), effort])],
  ['a container while code waits', fromCode({}, { container: { id: 'c' } })],
  ['no container once the code has ended', fromCode({}, {}, codeEnded)],
  [
    'a container for a filtering search',
    params(undefined, { tools: [{ type: 'web_search_20260209' }], container: 'c' }),
  ],
  ['a marker on the result of a direct call', round({ caller: { type: 'direct' } }, marker)],
  ['a running call', round({}, { status: 'running' }, { tools: [{ type: 'wait_20261101', name: 'wait' }] })],
  ['an echoed toolset name', round({ toolset_name: 'browser' }, { toolset_name: 'browser' })],
  ['a null toolset name', round({ toolset_name: null }, {})],
  ['a closed strict tool', strict({ type: closed(), a: { default: { type: 'object' } } })],
  ['properties named like keywords', withTools(tool('f', { properties: { required: true, items: {}, type: {} } }))],
  ['any name below the root', property({ properties: { 'a[b]': {} } })],
  ['names at their limits', round({ name: 'a'.repeat(200) }, {}, { tools: [tool('a'.repeat(128))] })],
  ['well-labelled images', showing(...Object.entries(HEADS).map(([format, head]) => image(format, head)))],
  ['a placeholder for an image', showing(image('png', 'x'))],
  ['a cited document', citing(DOCUMENT, { type: 'char_location', document_index: 0 })],
  ['a cited page', replied([...served('web_fetch_tool_result'), cites({ type: 'char_location', document_index: 0 })])],
  ['a cited result', citing({ type: 'search_result' }, { type: 'search_result_location', search_result_index: 0 })],
  ['a cited web search', replied([...served('web_search_tool_result'), cites(WEB)])],
])('accepts %s', (_, body) => expect(brokenRequestRule(body)).toBeUndefined());
