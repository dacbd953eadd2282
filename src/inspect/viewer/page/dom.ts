/** Strings among the children become text nodes, so nothing that a model or a tool wrote is read as markup. */
export function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function byId(id: string): HTMLElement {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no #${id}.`);
  return found;
}

/** Leaves nodes that are in place alone, which keeps a selection, and follows the end unless the reader scrolled up. */
export function showList(list: HTMLElement, items: readonly HTMLElement[]): void {
  const wasAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 30;
  const wanted = new Set<Element>(items);
  for (const child of Array.from(list.children)) if (!wanted.has(child)) child.remove();
  let next = list.firstElementChild;
  for (const item of items) {
    if (item === next) next = item.nextElementSibling;
    else list.insertBefore(item, next);
  }
  if (wasAtEnd) list.scrollTop = list.scrollHeight;
}

export const seconds = (ms: number): string => `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 0)} s`;
