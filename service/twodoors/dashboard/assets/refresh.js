// Keeps the regions marked data-live up to date. They are patched in place, so that focus, scrolling and
// whatever has been opened or typed stay as they are.

const PAUSE_MILLISECONDS = 3000;
const PATIENCE_MILLISECONDS = 15000;

function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  // A link or button must never turn into another one under the keyboard.
  const focused = node.contains(document.activeElement);
  if (node.nodeName !== fresh.nodeName || node.dataset?.key !== fresh.dataset?.key) {
    if (!focused) node.replaceWith(fresh);
  } else if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
  } else {
    patchAttributes(node, fresh);
    patchChildren(node, fresh);
  }
}

function patchAttributes(element, fresh) {
  for (const name of new Set([...element.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === element.getAttribute(name)) continue;
    if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}

function patchChildren(element, fresh) {
  const [children, wanted] = [[...element.childNodes], [...fresh.childNodes]];
  const held = children.findIndex((child) => child.contains(document.activeElement));
  if (held >= 0 && children[held].dataset.key !== wanted[held]?.dataset?.key) return;
  wanted.forEach((child, index) => (children[index] ? patch(children[index], child) : element.append(child)));
  for (const child of children.slice(wanted.length)) child.remove();
}

async function refresh() {
  const signal = AbortSignal.timeout(PATIENCE_MILLISECONDS);
  const response = await fetch(location.href, { redirect: "manual", signal });
  if (response.type === "opaqueredirect") return "You have been signed out. Reload the page to sign in.";
  if (response.status === 404) return "This experiment has been deleted.";
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const selection = getSelection();
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh && (selection.isCollapsed || !selection.containsNode(region, true))) patch(region, fresh);
  }
  return "";
}

async function keepFresh() {
  if (!document.hidden) {
    const notice = document.getElementById("stale");
    const trouble = await refresh().catch(() => "The service is not answering, so these numbers may be old.");
    if (notice.textContent !== trouble) notice.textContent = trouble;
  }
  setTimeout(keepFresh, PAUSE_MILLISECONDS);
}

if (document.querySelector("[data-live]")) setTimeout(keepFresh, PAUSE_MILLISECONDS);
