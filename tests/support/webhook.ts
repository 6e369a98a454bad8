/** A loopback server that keeps what it is sent. Set `answer` to change how it replies. */
export function startWebhook() {
  const closing = new AbortController();
  const hook = {
    requests: [],
    /** The requests that were answered with a 2xx. */
    accepted: [],
    answer: (_request) => new Response("ok"),
    /** An answer that never comes. */
    hang: () =>
      new Promise((resolve) =>
        closing.signal.addEventListener("abort", () => resolve(new Response()))
      ),
    async close() {
      closing.abort();
      await server.shutdown();
    },
  };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (incoming) => {
    const bytes = await incoming.bytes();
    const request = {
      method: incoming.method,
      url: new URL(incoming.url),
      headers: new Headers(incoming.headers),
      bytes,
      body: new TextDecoder().decode(bytes),
    };
    hook.requests.push(request);
    const response = await hook.answer(request);
    if (response.ok && !closing.signal.aborted) hook.accepted.push(request);
    return response;
  });
  hook.origin = `http://127.0.0.1:${server.addr.port}`;
  return hook;
}
