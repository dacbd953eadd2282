import { prose } from './terminal/escape.ts';

export const warn = (message: string): void => console.error(`agentchart: ${prose(message)}`);
