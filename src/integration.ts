export { problemWith } from '../machines/agent/check-command.ts';
export { hasData } from '../machines/agent/commands.ts';
export { PROBE_TEXT } from '../machines/agent/diagnosis.ts';
export { describeError } from '../machines/contract/failure.ts';
export { LONGEST_DELAY_MS } from '../machines/contract/settings.ts';
export { hasUnfinishedWork, type Session } from '../machines/journal/session.ts';
export type { Mark } from '../machines/journal/marks.ts';
export { isTooDeep, TOO_DEEP } from '../machines/messages/depth.ts';
export { mediaBlock, recogniseMedia } from '../machines/messages/media.ts';
export { IMAGE_TYPES, isRecord, type ResultContent } from '../machines/messages/messages.ts';
export {
  blockText,
  type CallEnding,
  type CallFate,
  fateOf,
  resultText,
  withoutEditNote,
} from '../machines/messages/results.ts';
export { promptTokensOf, type Spend } from '../machines/messages/usage.ts';
export { type CallState, type ChartEvent, getCall, getTurn, isAgentSnapshot } from './agent/chart-readers.ts';
export { COMMAND_TYPES } from './agent/command-types.ts';
export { type AgentCore, getOptions, type Instrument, withInstrument, withOptions } from './agent/create-agent.ts';
export { Guarded } from './agent/observe.ts';
export { onEntry } from './agent/on-entry.ts';
export { commandsIn } from './agent/persistence.ts';
export {
  getModel,
  getRun,
  getSession,
  holdsCommand,
  isHandingOver,
  isStopping,
  isUnused,
  onlyCompacts,
} from './agent/readers.ts';
export { flushSession, getStore, startFrom, wasDeleted, withSomeStore } from './agent/stored.ts';
export { SUMMARY_QUESTION } from './history/summary.ts';
export { type PriceList, priceList } from './anthropic/prices.ts';
export { checkRecord } from './stores/check-record.ts';
export { checkOwner } from './stores/owner.ts';
export { emptyResult } from '../machines/contract/empty-result.ts';
export { isListed, isQuiet, type Listing, nextListing, ownerOf, stirsListing, summaryOf } from './stores/listing.ts';
export { DamagedRecordError, recordsFromRows, recordToJson } from './stores/record-rows.ts';
export type { PageQuery, PlacedSession } from './stores/store.ts';
export { type JournalOptions, type JournalPage, loadJournal } from './stores/load-journal.ts';
export { type OpenedJournal, openJournal } from './stores/open-journal.ts';
export { type Journal, journalOf, type StoredRun } from './stores/read-journal.ts';
export { checkpointIn } from './stores/stretches.ts';
export { type Deletion, deleteWithSubAgents } from './stores/sub-sessions.ts';
export { refusedInputNames } from './tools/input-schema.ts';
export { type JsonSchema, jsonSchemaCheck } from './tools/json-schema.ts';
export { withoutForeignPatterns, withPlainRoot } from './tools/mend-schema.ts';
export { readJsonSchema } from './tools/schema.ts';
export { partsOfSchema } from './tools/schema-flaws.ts';
export { asCarrier, isBackgroundResult, readsAsNote } from './view/loop-messages.ts';
export { sameJson } from '../machines/turn/schedule.ts';
export { activeStates, allStates, nameOfValue } from './playbook/states.ts';
export { checkToolNames, hearsTool } from './playbook/tools.ts';
export { watchPayload } from './playbook/watch-payload.ts';
export { toToolset } from './tools/toolset.ts';
