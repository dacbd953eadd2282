import { execFile } from 'node:child_process';
import { appendFile, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startViewer } from 'agentchart/viewer';
import type { Browser, Locator } from 'playwright-core';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { SUBJECTS } from '../../.ci/draw-charts/files.ts';
import { launchChromium } from './support/chromium.ts';
import { openPage } from './support/open-page.ts';

let browser: Browser;

beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

/** Text as Chromium really sets it, which the layout only estimates. */
const clashesIn = (chart: Locator, root) =>
  chart.evaluate((svg: SVGSVGElement, states) => {
    const texts = [...svg.querySelectorAll('text')];
    const clashes = states
      .filter((state) => !texts.some(({ textContent }) => textContent.split(' ')[0] === state))
      .map((state) => `${state} is not named`);
    for (const text of texts) {
      const { x, y, width, height } = text.getBBox();
      const group = text.parentElement;
      const frame = group?.matches('.state, .group') ? group.querySelector('rect').getBBox() : svg.viewBox.baseVal;
      if (x < frame.x || x + width > frame.x + frame.width) clashes.push(`${text.textContent} leaves its frame`);
      for (const other of [...texts, ...svg.querySelectorAll<SVGRectElement>('.state rect')]) {
        const box = other.getBBox();
        const overlaps = x < box.x + box.width && box.x < x + width && y < box.y + box.height && box.y < y + height;
        if (overlaps && other.parentElement !== group)
          clashes.push(`${text.textContent} overlaps ${other.parentElement?.textContent}`);
      }
      for (const path of svg.querySelectorAll('path')) {
        const points = [...path.getAttribute('d').matchAll(/(\d+),(\d+)/g)].map(([, x, y]) => ({ x: +x, y: +y }));
        const crosses = points.slice(1).some((to, at) => {
          const [xs, ys] = [
            [points[at].x, to.x],
            [points[at].y, to.y],
          ];
          return (
            Math.min(...xs) < x + width && x < Math.max(...xs) && Math.min(...ys) < y + height && y < Math.max(...ys)
          );
        });
        if (crosses && path.parentElement !== group) clashes.push(`an arrow runs through ${text.textContent}`);
      }
    }
    return clashes;
  }, Object.keys(root.states));

it.each(SUBJECTS)(
  'draws $name for the docs with no label on another, on a box or under an arrow',
  async ({ name, root }) => {
    const page = await openPage(browser, 'about:blank');
    await page.setContent(await readFile(`docs/internals/charts/${name}.svg`, 'utf8'));
    expect(await clashesIn(page.locator('svg'), root)).toEqual([]);
  },
);

it('shows every chart in the viewer with clear labels, at no less than 70% of their size however large it is', async () => {
  const viewer = await startViewer();
  onTestFinished(viewer.close);
  const page = await openPage(browser, viewer.url);
  for (const { name, root } of SUBJECTS) {
    await page.locator(`#tab-${name}`).click();
    const chart = page.locator(`#chart-${name} svg`);
    expect(await chart.evaluate((svg: SVGSVGElement) => svg.getScreenCTM().a), name).toBeGreaterThan(0.7);
    expect(await clashesIn(chart, root), name).toEqual([]);
  }
});

it('draws the same files each time, and fails the check for one that differs', async () => {
  const root = await mkdtemp(join(tmpdir(), 'charts-'));
  onTestFinished(() => rm(root, { recursive: true }));
  const draw = (...flags: string[]) =>
    promisify(execFile)(process.execPath, ['.ci/draw-charts.ts', '--root', root, ...flags]);
  await draw();
  await appendFile(join(root, 'docs/internals/charts/turn.svg'), '<!-- changed -->');
  await expect(draw('--check')).rejects.toMatchObject({
    code: 1,
    stderr: 'docs/internals/charts/turn.svg is out of date. Run `npm run charts`.\n',
  });
});
