// The filters, the map's keys and the confirmation. Listeners are on the document, since an
// update can bring their elements into being.

import { refresh } from './live.js';

let typing;

function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ''));
  history.replaceState(null, '', `${location.origin}/${query.size ? '?' + query : ''}#sites`);
  refresh();
}

async function confirmDeprovision(form) {
  const button = form.querySelector('button');
  const refusal = document.getElementById('refusal');
  const command = Object.fromEntries(new FormData(form));
  if (command.wipe) command.wipe = command.wipe === 'true';
  button.disabled = true;
  try {
    const response = await fetch(location.origin + form.getAttribute('action'), {
      method: 'POST',
      headers: { 'Content-Type': 'application/json' },
      body: JSON.stringify(command),
      // A sign-in page at the end of a redirect would pass for a success.
      redirect: 'error',
    });
    if (response.ok) {
      location.assign(form.dataset.then);
      return;
    }
    const { error } = await response.json();
    refusal.textContent = `${response.status < 500 ? 'Refused' : 'Not confirmed'}: ${error}`;
  } catch {
    refusal.textContent = "No answer came from the server, which may still have acted. Look at the site's page before you try again.";
  }
  refusal.hidden = false;
  button.disabled = false;
}

document.addEventListener('input', ({ target: { form } }) => {
  if (form?.id === 'filters') {
    clearTimeout(typing);
    typing = setTimeout(filter, 150, form);
  } else if (form?.id === 'confirmation') {
    form.querySelector('button').disabled = form.elements.confirm.value !== form.dataset.name;
  }
});

document.addEventListener('submit', (event) => {
  const handle = { filters: filter, confirmation: confirmDeprovision }[event.target.id];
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
