// Calls to the server. The launch link's cookie carries the token.

import { confirm } from "./dialogs.js";

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** The user was asked to confirm, and did not. */
export class Declined extends Error {}

export async function request(method, path, body, { query = {}, signal } = {}) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(`/api${path}?${new URLSearchParams(query)}`, {
    method,
    signal,
    body: isJson ? JSON.stringify(body) : body,
    headers: { "Content-Type": isJson ? "application/json" : "application/octet-stream" },
  }).catch((error) => {
    throw signal?.aborted
      ? error
      : new ApiError("Stilts does not answer. Is `stilts web` running?", 0);
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  if (response.status !== 428) throw new ApiError(error, response.status);
  if (!(await confirm("Run unattended", error, "Allow"))) throw new Declined();
  return request(method, path, body, { query: { ...query, confirmed: true }, signal });
}

export async function call(...parts) {
  const response = await request(...parts);
  return response.status === 204 ? null : response.json();
}

export const get = (path, query) => call("GET", path, undefined, { query });

/** The server-sent events of a response. */
export async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}
