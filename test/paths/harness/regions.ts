const regionOf = (node) => (!node.parent ? undefined : node.parent.type === 'parallel' ? node : regionOf(node.parent));

const isWithin = (node, ancestor) => node !== undefined && (node === ancestor || isWithin(node.parent, ancestor));

export function leavesItsRegion({ source, target = [] }) {
  const region = regionOf(source);
  return region !== undefined && target.some((node) => !isWithin(node, region));
}

/** XState reports the transitions of an event before it resolves conflicts, so one that lost would count as taken. */
export function conflict(transitions) {
  const moving = transitions.filter(({ target }) => target?.length);
  return moving.length > 1 && moving.some((transition) => !regionOf(transition.source) || leavesItsRegion(transition));
}
