/** `PROPERTY_SCALE=100` runs a hundred times as many cases, and `PROPERTY_SEED` picks other ones. */
const scale = Number(process.env.PROPERTY_SCALE ?? 1);
const seed = Number(process.env.PROPERTY_SEED ?? 1);

export const runs = (count: number) => ({ numRuns: Math.ceil(count * scale), seed, includeErrorInReport: true });

export const timeout = 60_000 * Math.max(scale, 1);
