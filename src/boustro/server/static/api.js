// The client for the server's API.

let apiKey = sessionStorage.getItem("apiKey") ?? "";

export function setApiKey(key) {
  apiKey = key;
  sessionStorage.setItem("apiKey", key);
}

/** POST `body` (an object or a FormData), or GET without one, and return the JSON response. Throws the server's error message. */
export async function callApi(path, body, signal) {
  const request = { signal };
  if (body instanceof FormData) {
    body.set("api_key", apiKey);
    Object.assign(request, { method: "POST", body });
  } else if (body) {
    const json = JSON.stringify({ ...body, api_key: apiKey });
    Object.assign(request, { method: "POST", body: json, headers: { "Content-Type": "application/json" } });
  } else if (apiKey) {
    request.headers = { Authorization: `Bearer ${apiKey}` };
  }
  const response = await fetch(path, request).catch((error) => {
    throw signal?.aborted ? error : new Error("The server does not respond. Check that it is still running.");
  });
  const payload = await response.json().catch(() => ({}));
  signal?.throwIfAborted();
  if (!response.ok) throw new Error(payload.error ?? `The server responded with status ${response.status}.`);
  return payload;
}
