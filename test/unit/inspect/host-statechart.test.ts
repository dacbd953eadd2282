import { expect, it, vi } from 'vitest';

it('runs the example of an agent in a host statechart, which denies one refund and approves another', async () => {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  await import('../../../docs/examples/host-statechart.ts');
  expect(log.mock.calls.flat()).toEqual(['denied', 'approved', 'Sorry about the mug. We have refunded its 40 euros.']);
});
