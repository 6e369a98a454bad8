// A stand-in for the Messages API, on loopback. Its error bodies and headers are our guess at the
// server; what the tests rely on is how the real CLI reacts to them.

import { say } from "./answers.ts";

function blocksOf({ messages }) {
  return messages.flatMap(({ content }) => Array.isArray(content) ? content : []);
}

function textOf(content) {
  return typeof content === "string" ? content : content.map(({ text }) => text ?? "").join("\n");
}

function describe(headers, text) {
  const body = JSON.parse(text);
  return {
    text,
    model: body.model,
    family: body.model.split("-")[1],
    stream: body.stream,
    credential: headers.get("x-api-key") ?? headers.get("authorization")?.replace("Bearer ", ""),
    // The CLI adds a placeholder, which does nothing, to any list of tools.
    tools: (body.tools ?? []).map(({ name }) => name)
      .filter((name) => name !== "DeferredToolPlaceholder").sort(),
    /** What each tool call so far has returned, by the id of the call. */
    results: Object.fromEntries(
      blocksOf(body).filter(({ type }) => type === "tool_result")
        .map(({ tool_use_id, content = "" }) => [tool_use_id, textOf(content)]),
    ),
  };
}

function* blockEvents(block, index) {
  const [empty, delta] = block.type === "text"
    ? [{ text: "" }, { type: "text_delta", text: block.text }]
    : [{ input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(block.input) }];
  yield { type: "content_block_start", index, content_block: { ...block, ...empty } };
  yield { type: "content_block_delta", index, delta };
  yield { type: "content_block_stop", index };
}

function respond({ model, stream }, { status, error, content, headers, stop }) {
  if (error) return Response.json({ type: "error", error }, { status, headers });
  const stop_reason = stop ?? (content.at(-1)?.type === "tool_use" ? "tool_use" : "end_turn");
  const usage = { input_tokens: 100, output_tokens: 5 };
  const id = `msg_${crypto.randomUUID()}`;
  const message = { id, type: "message", role: "assistant", model, usage };
  if (!stream) return Response.json({ ...message, content, stop_reason }, { headers });
  const events = [
    { type: "message_start", message: { ...message, content: [], stop_reason: null } },
    ...content.flatMap((block, index) => [...blockEvents(block, index)]),
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ];
  return new Response(
    events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""),
    { headers: { ...headers, "content-type": "text/event-stream" } },
  );
}

/** Set `answer` to one of answers.ts. `requests` keeps every request for a message. */
export function startApi() {
  const api = { requests: [], answer: say("OK"), [Symbol.asyncDispose]: () => server.shutdown() };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (incoming) => {
    if (new URL(incoming.url).pathname !== "/v1/messages") {
      return Response.json({}, { status: 404 });
    }
    const zipped = incoming.headers.get("content-encoding") === "gzip";
    const body = zipped
      ? incoming.body.pipeThrough(new DecompressionStream("gzip"))
      : incoming.body;
    const request = describe(incoming.headers, await new Response(body).text());
    api.requests.push(request);
    return respond(request, await api.answer(request));
  });
  api.origin = `http://127.0.0.1:${server.addr.port}`;
  return api;
}
