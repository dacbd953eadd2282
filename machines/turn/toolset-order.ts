import type { Round } from '../journal/round.ts';
import type { Block, ToolUseBlock } from '../messages/messages.ts';
import type { LedgerCall } from './contract.ts';

/**
 * A toolset's calls are planned as a sequence, so none runs after one has failed. A call that is named after the
 * toolset is one whose actions the API could not read.
 */
const sharesSequence = (call: ToolUseBlock, later: Block): boolean =>
  later.type === 'tool_use' && later.toolset_name === (call.toolset_name ?? call.name);

export const endsSequenceOf = ({ call, outcome, retracted }: LedgerCall, later: Block): boolean =>
  sharesSequence(call, later) && !retracted && outcome?.result?.is_error === true;

/** The same, for a failure that an earlier actor stored. */
export const followsFailure = ({ calls }: Round, later: ToolUseBlock): boolean =>
  calls
    .slice(
      0,
      calls.findIndex(({ call }) => call === later),
    )
    .some(({ call, settled }) => sharesSequence(call, later) && settled?.result.is_error);
