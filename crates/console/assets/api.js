// Calling the console's server.

const TOKEN = "klamm-session";

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Tells of `ended` when the session has, and of `changed` after the visitor's own change. */
export const events = new EventTarget();

/** @param {string | null} token */
export function keepToken(token) {
  if (token) localStorage.setItem(TOKEN, token);
  else localStorage.removeItem(TOKEN);
}

/**
 * @template {keyof Calls} Name
 * @param {Name} name @param {Calls[Name][0]} question @param {AbortSignal} [signal]
 * @returns {Promise<Calls[Name][1]>}
 */
export async function call(name, question, signal) {
  const headers = {
    "content-type": "application/json",
    [TOKEN]: localStorage.getItem(TOKEN) ?? "",
  };
  const request = { method: "POST", headers, body: JSON.stringify(question), signal };
  const response = await fetch(`api/${name}`, request).catch(() => {
    signal?.throwIfAborted();
    throw new Refusal(0, "the console does not answer. It may have been stopped");
  });
  // A proxy's errors are not JSON.
  const answer = await response.json().catch(() => null);
  signal?.throwIfAborted();
  if (response.ok && answer) return answer;
  if (response.status === 401 && name !== "sign-in") events.dispatchEvent(new Event("ended"));
  throw new Refusal(response.status, answer?.error ?? `the reply was HTTP ${response.status}`);
}

/** An error as a sentence. @param {unknown} error */
export function explain(error) {
  const text = error instanceof Error ? error.message : `${error}`;
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${text.endsWith(".") ? "" : "."}`;
}
