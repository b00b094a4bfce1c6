// Keeps a page current. It asks for the same URL again, and changes only what differs, so that
// focus, selection and typed text stay. It polls, since a browser allows one server only six
// open streams for all its tabs together.

const interval = 2000;
const timeout = 20000;
const button = document.getElementById('live');
const offline = document.getElementById('offline');

let timer, tag, request;
let running = true;
let lastAnswer = new Date();

const keyOf = (node) => (node instanceof Element && (node.id || node.dataset.key)) || '';

function morph(shown, wanted) {
  if (shown.isEqualNode(wanted) || shown.dataset?.keep !== undefined) return;
  if (!(shown instanceof Element)) {
    shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (name !== 'open' && !wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  morphChildren(shown, [...wanted.childNodes]);
}

function morphChildren(parent, wanted) {
  const keys = new Set(wanted.map(keyOf));
  const keyed = new Map();
  for (const child of [...parent.childNodes].filter(keyOf)) {
    if (keys.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  let next = parent.firstChild;
  for (const child of wanted) {
    const key = keyOf(child);
    const match = key ? keyed.get(key) : next && !keyOf(next) && next;
    if (!match || match.nodeName !== child.nodeName) {
      parent.insertBefore(child, next);
      continue;
    }
    // Moving a node would take the focus from it, so what stands before it goes instead.
    while (next !== match && !keyOf(next)) next = removed(next);
    if (next === match) next = next.nextSibling;
    else parent.insertBefore(match, next);
    morph(match, child);
  }
  while (next) next = removed(next);
}

function removed(node) {
  const after = node.nextSibling;
  node.remove();
  return after;
}

function show(html) {
  const page = new DOMParser().parseFromString(html, 'text/html');
  const main = page.getElementById('main');
  if (!main) return false;
  const focused = document.activeElement;
  document.title = page.title;
  morph(document.getElementById('main'), main);
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  return true;
}

function report(trouble) {
  offline.hidden = !trouble;
  const text = trouble ? `${trouble} This page shows how things stood at ${lastAnswer.toISOString().slice(11, 19)} UTC.` : '';
  if (offline.textContent !== text) offline.textContent = text;
  const { asOf } = document.getElementById('main').dataset;
  const age = asOf ? `As of ${asOf}` : 'Live';
  const state = document.querySelector('main .outage') ? 'Outage' : document.getElementById('warning') ? 'Behind' : age;
  button.textContent = !running ? 'Paused' : trouble ? 'Offline' : state;
  button.classList.toggle('live', button.textContent === 'Live');
}

// refresh brings the page up to date now, and goes on doing so.
export async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const mine = (request = new AbortController());
  let trouble = '';
  try {
    // location.origin leaves out credentials in the address, which fetch refuses.
    const response = await fetch(location.origin + location.pathname + location.search, {
      cache: 'no-store',
      headers: tag ? { 'If-None-Match': tag } : {},
      signal: AbortSignal.any([mine.signal, AbortSignal.timeout(timeout)]),
    });
    if (response.status === 401) {
      // The sign-in form takes the place of what this browser may no longer see.
      location.reload();
      return;
    } else if (response.status === 304 || show(await response.text())) {
      tag = response.headers.get('ETag');
      lastAnswer = new Date();
    } else {
      trouble = `The server answers with HTTP ${response.status}.`;
    }
  } catch {
    trouble = 'The server does not answer.';
  }
  if (mine !== request) return;
  report(trouble);
  if (running && !document.hidden) timer = setTimeout(refresh, interval);
}

if (document.body.dataset.still === undefined) {
  button.hidden = false;
  report('');
  timer = setTimeout(refresh, interval);
  document.addEventListener('visibilitychange', () => {
    if (!running) return;
    button.textContent = 'Updating';
    button.classList.remove('live');
    if (!document.hidden) refresh();
  });
  button.addEventListener('click', () => {
    running = !running;
    refresh();
  });
}

// A browser may keep a page for Back even though it was told not to store it.
addEventListener('pagehide', ({ persisted }) => persisted && document.body.replaceChildren());
addEventListener('pageshow', ({ persisted }) => persisted && location.reload());
