// Requests to the inspector, with the token.

import { byId } from './format.js';

const field = byId('token');

// The fragment never leaves the browser. It is taken out of the address so that it is not passed on.
function takeToken() {
  const given = location.hash.match(/^#token=(.+)/)?.[1];
  if (given) {
    sessionStorage.setItem('token', given);
    history.replaceState(null, '', location.pathname);
  }
  field.value = sessionStorage.getItem('token') ?? '';
}

takeToken();
addEventListener('hashchange', takeToken);
field.addEventListener('input', () => sessionStorage.setItem('token', field.value));

// Throws the server's own words if it refuses.
export async function ask(path, options = {}) {
  const headers = field.value ? { Authorization: `Bearer ${encodeURI(field.value.trim())}` } : {};
  const response = await fetch(path, { ...options, headers, signal: AbortSignal.timeout(15_000) }).catch(() => {
    throw new Error('The inspector cannot be reached.');
  });
  if (response.status === 401) field.hidden = false;
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

export async function command(line) {
  return (await (await ask('command', { method: 'POST', body: line })).text()).trimEnd();
}
