import { VERSION } from "../../config/executable.ts";
import { defuse, render } from "../alert.ts";
import { jsonPost, type Webhook } from "../webhook.ts";

const NO_LINK_PREVIEWS = 4;

export const discord: Webhook = {
  owns: (url) => /^\/api\/(v\d+\/)?webhooks\/\d+\/[^/]+\/?$/.test(url.pathname),
  post(alert, url) {
    // With no version Discord answers as v6, whose waits are in milliseconds.
    url.pathname = url.pathname.replace(/^\/api\/webhooks\//, "/api/v10/webhooks/");
    // Without this it answers 204 even for a message that it did not save.
    url.searchParams.set("wait", "true");
    const wrap = (quote: string): string => "```\n" + quote + "\n```";
    return jsonPost(url, {
      content: render(alert, { limit: 2000, escape: defuse, wrap }),
      allowed_mentions: { parse: [] },
      flags: NO_LINK_PREVIEWS,
    }, { "User-Agent": `DiscordBot (claude-quota-guard, ${VERSION})` });
  },
  // Discord restricts a client that goes on using a deleted webhook.
  readRefusal: (status, json) => ({ gone: status === 404, retryAfter: Number(json.retry_after) }),
};
