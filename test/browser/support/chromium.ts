import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';

const NO_BACKGROUND_NETWORKING = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

function findChromium(): string {
  const { CHROMIUM_PATH, PATH = '' } = process.env;
  const candidates = CHROMIUM_PATH ? [CHROMIUM_PATH] : PATH.split(delimiter).map((folder) => join(folder, 'chromium'));
  const found = candidates.find((path) => existsSync(path));
  if (found) return found;
  throw new Error(
    CHROMIUM_PATH
      ? `CHROMIUM_PATH is ${CHROMIUM_PATH}, which does not exist.`
      : 'The browser tests need Chromium, and there is no "chromium" on PATH. Install it (apt-get install chromium) or set CHROMIUM_PATH.',
  );
}

/** A headless Chromium with a new, empty profile. */
export const launchChromium = (): Promise<Browser> =>
  chromium.launch({ executablePath: findChromium(), args: NO_BACKGROUND_NETWORKING });
