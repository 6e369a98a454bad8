import { render } from "../alert.ts";
import { jsonPost, type Webhook } from "../webhook.ts";

/** Telegram finds `@name` even in plain text. */
function escape(text: string): string {
  return text.replace(/\B@(?=\w)/g, "@\u200b");
}

export const telegram: Webhook = {
  owns: (url) => url.hostname === "api.telegram.org" || /^\/bot\d+:/.test(url.pathname),
  post(alert, url) {
    const chat = url.searchParams.get("chat_id");
    if (!chat) throw new Error("the URL needs a chat: end it with /sendMessage?chat_id=ID");
    const thread = url.searchParams.get("message_thread_id");
    url.pathname = url.pathname.replace(/(\/bot[^/]+)\/?$/, "$1/sendMessage");
    return jsonPost(url, {
      chat_id: chat,
      message_thread_id: thread ? Number(thread) : undefined,
      // With no parse_mode the text is plain.
      text: render(alert, { limit: 4096, escape }),
      link_preview_options: { is_disabled: true },
    });
  },
  readRefusal: (_, json) => ({ retryAfter: Number(Object(json.parameters).retry_after) }),
};
