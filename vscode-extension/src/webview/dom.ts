type Attributes = Record<string, string | number | boolean | undefined>;
/** A string always becomes a text node. */
export type Child = Node | string | false | undefined;

function fill<E extends Element>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

export function html(tag: string, attributes: Attributes = {}, ...children: Child[]): HTMLElement {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag: string, attributes: Attributes = {}, ...children: Child[]): SVGElement {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Makes `shown` equal to `wanted` in place, so that focus and half-typed numbers survive. */
export function patch(shown: Element, wanted: Element): void {
  for (const name of shown.getAttributeNames())
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes)
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  if (shown instanceof HTMLInputElement && !(shown.matches(":focus") && document.hasFocus()))
    shown.value = shown.defaultValue;
  if (shown instanceof HTMLOptionElement) shown.selected = shown.defaultSelected;

  const old = [...shown.childNodes];
  const children = [...wanted.childNodes];
  children.forEach((child, index) => {
    const present = old[index];
    if (!present) shown.append(child);
    else if (present.nodeName !== child.nodeName) present.replaceWith(child);
    else if (present instanceof Element && child instanceof Element) patch(present, child);
    else if (present.nodeValue !== child.nodeValue) present.nodeValue = child.nodeValue;
  });
  for (const extra of old.slice(children.length)) extra.remove();
}
