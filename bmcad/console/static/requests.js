// Requests to the node. One that fails throws an error whose message can be shown.
export class LoggedOut extends Error {}

export async function request(address, { headers, ...options } = {}) {
  const response = await fetch(address, { ...options, headers: { Accept: "application/json", ...headers } }).catch(() => {
    throw new Error("The node does not answer.");
  });
  if (response.ok) return response;
  const { problem } = await response.json().catch(() => ({ problem: `The node answered ${response.status}.` }));
  throw new (response.status === 401 ? LoggedOut : Error)(problem);
}

export const askFor = async (address, options) => (await request(address, options)).json();
