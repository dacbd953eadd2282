export type { Fetch } from './fake-fetch.ts';
export { faults, type StatusOptions, type StreamFaultOptions } from './faults.ts';
export type { ModelRequest, WireBlock, WireMessage } from './request.ts';
export { brokenRequestRule, type RuleContext } from './request-rules.ts';
export type { RawResponse, ReplyOptions, Script, ScriptBlock, ScriptContent, Step, StepContext } from './script.ts';
export { incomplete, pause, ping, reply, text, thinking, toolUse, unclosed } from './script.ts';
export { type ScriptedModel, type ScriptedModelOptions, scriptedModel } from './scripted-model.ts';
