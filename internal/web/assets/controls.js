// The filters, the map's keys and the confirmation. Listeners are on the document, since an
// update can bring their elements into being.

import { refresh } from './live.js';

let typing;

function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ''));
  history.replaceState(null, '', `${location.origin}/${query.size ? '?' + query : ''}#sites`);
  refresh();
}

function commandOf(form) {
  const command = JSON.parse(form.dataset.payload || '{}');
  for (const input of form.querySelectorAll('[name]:not([type=checkbox]), [name]:checked')) {
    const value = input.value.trim();
    if (value === '') continue;
    if ('list' in input.dataset) (command[input.name] ??= []).push(value);
    else command[input.name] = 'flag' in input.dataset ? value === 'true' : value;
  }
  return command;
}

// send returns why the command was not taken, or nothing.
async function send(form) {
  const command = commandOf(form);
  if ((command.confirm ?? '') !== form.dataset.name) return `That is not the name. Type ${form.dataset.name} to confirm.`;
  try {
    const response = await fetch(location.origin + form.getAttribute('action'), {
      method: 'POST',
      headers: { 'Content-Type': 'application/json' },
      body: JSON.stringify(command),
      // A sign-in page at the end of a redirect would pass for a success.
      redirect: 'error',
    });
    if (response.ok) return '';
    if (response.status === 401) return 'You are no longer signed in, and nothing was done. Reload the page to sign in.';
    const { error } = await response.json();
    return `${response.status < 500 ? 'Refused' : 'Not confirmed'}: ${error.replaceAll('`', '')}`;
  } catch {
    return 'No answer came from the server, which may still have acted. Look at the status before you try again.';
  }
}

async function confirm(form) {
  const button = form.querySelector('button');
  const refusal = document.getElementById('refusal');
  button.disabled = true;
  refusal.textContent = await send(form);
  refusal.hidden = !refusal.textContent;
  button.disabled = refusal.hidden;
  if (refusal.hidden) location.replace(form.dataset.then);
}

// Without this script the form could only post what the API does not take.
document.querySelector('#confirmation button')?.removeAttribute('disabled');

document.addEventListener('input', ({ target: { form } }) => {
  if (form?.id === 'filters') {
    clearTimeout(typing);
    typing = setTimeout(filter, 150, form);
  }
});

document.addEventListener('submit', (event) => {
  const handle = { filters: filter, confirmation: confirm }[event.target.id];
  if (handle) {
    event.preventDefault();
    handle(event.target);
  }
});

const isCell = (element) => element.parentElement?.id === 'map';

function moveInMap(event) {
  const map = event.target.parentElement;
  const cells = [...map.children];
  const columns = getComputedStyle(map).gridTemplateColumns.split(' ').length;
  const at = cells.indexOf(event.target);
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - columns, ArrowDown: at + columns, Home: 0, End: cells.length - 1 }[event.key];
  if (to !== undefined) {
    event.preventDefault();
    cells[to]?.focus();
  }
}

document.addEventListener('keydown', (event) => {
  const search = document.getElementById('q');
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === '/' && search && !event.target.matches('input, select')) {
    event.preventDefault();
    search.focus();
  } else if (isCell(event.target)) {
    moveInMap(event);
  }
});

for (const type of ['focusin', 'mouseover']) {
  document.addEventListener(type, ({ target }) => {
    if (isCell(target)) document.getElementById('readout').textContent = target.title;
  });
}
