import { DAY } from "../../base/clock.ts";
import { type Alert, defuseNames, render } from "../alert.ts";
import {
  type Inbox,
  jsonPost,
  objectIn,
  post,
  type Reply,
  REPLY_BYTES,
  type ReplyTrouble,
  type WayBack,
  type Webhook,
} from "../webhook.ts";

/**
 * A reply keyboard, since the press of an inline one is kept for only 150 s. A chat shows one
 * keyboard at a time, so it has the buttons of earlier alerts too.
 */
function keyboardOf({ buttons }: Alert): object | undefined {
  if (!buttons) return undefined;
  const keyboard = [buttons.own, ...buttons.others].filter((row) => row.length > 0)
    .map((row) => row.map(({ label, of, token }) => ({ text: `${label} (${of}) ${token}` })));
  return keyboard.length > 0 ? { keyboard, resize_keyboard: true } : { remove_keyboard: true };
}

const PRESS = /\) ([\da-f]{20})$/;
/** So many of the longest messages fit in what we read of one answer. */
const PAGE = 25;
const MOST_PAGES = 40;
/** A reader that waits is told if another comes. One that does not wait never is. */
const LISTEN_SECONDS = 3;
const OWN_BOT = "make a bot for this machine alone with @BotFather, and put it in webhook_url";

interface Update {
  update_id: number;
  message?: {
    chat?: { id: number; type: string };
    from?: { id: number };
    text?: string;
    forward_origin?: object;
    reply_to_message?: { message_id: number };
  };
}

/** The reply in an update, if it is the own word of someone who may answer. */
function replyIn({ message }: Update, chat: string, people: string[] = []): Reply[] {
  const { text, from, forward_origin, reply_to_message: to } = message ?? {};
  const allowed = message?.chat?.type === "private" ? [chat] : people;
  if (`${message?.chat?.id}` !== chat || !allowed.includes(`${from?.id}`)) return [];
  if (typeof text !== "string" || forward_origin) return [];
  // In a group, a press is also a reply to the message that brought the keyboard.
  const token = PRESS.exec(text)?.[1];
  return token ? [{ token }] : to ? [{ to: `${to.message_id}`, text }] : [];
}

function inUse(how: string): ReplyTrouble {
  return {
    problem: `the Telegram bot ${how}, so its replies are left alone`,
    fix: OWN_BOT,
    stops: true,
  };
}

/** Keeps no offset: ids start anew after an idle week, and a reply that is read twice counts once. */
async function read(alerts: URL, inbox: Inbox): Promise<ReplyTrouble | undefined> {
  /** Undefined if another program is in the way. */
  async function call<Result>(method: string, body: object): Promise<Result | undefined> {
    const url = new URL(alerts);
    url.pathname = url.pathname.replace(/(\/bot[^/]+)(\/sendMessage)?\/?$/i, `$1/${method}`);
    url.search = "";
    const request = { ...jsonPost(url, body), most: REPLY_BYTES };
    const [{ status }, text] = await post(request, inbox.timeLeft());
    if (status === 409) return undefined;
    const { ok, result } = objectIn(text);
    if (!ok) throw new Error(`HTTP ${status}, with no result`);
    return result;
  }

  const bot = await call<{ url: string; allowed_updates?: string[] }>("getWebhookInfo", {});
  if (!bot || bot.url) return inUse("has a webhook");
  const isDeaf = bot.allowed_updates?.includes("message") === false;
  if (isDeaf && !inbox.isTest) return inUse("has been set up by another program");
  let ask: object = { timeout: LISTEN_SECONDS, allowed_updates: isDeaf ? [] : undefined };
  for (let page = 0; page < MOST_PAGES; page++) {
    const updates = await call<Update[]>("getUpdates", { ...ask, limit: PAGE });
    if (!updates) return inUse("has another reader");
    const chat = alerts.searchParams.get("chat_id")!;
    const replies = updates.flatMap((update) => replyIn(update, chat, inbox.people));
    inbox.keep(replies);
    if (replies.some((reply) => "token" in reply && !inbox.isOurs(reply.token))) {
      return {
        problem: "another machine uses the same Telegram bot, so replies may be lost",
        fix: OWN_BOT,
      };
    }
    if (updates.length === 0) return undefined;
    // This deletes them for every reader, so it comes only once they are stored.
    ask = { offset: updates.at(-1)!.update_id + 1 };
  }
}

const wayBack: WayBack = {
  keptSeconds: DAY,
  whoCanPress: "Whoever can write in your chat with the bot will be able to press them, and to " +
    "type answers. In a group, only those in replies_from will. The bot must serve nothing else.",
  checkSettings(url, people) {
    const chat = url.searchParams.get("chat_id") ?? "";
    if (!/^-?\d+$/.test(chat)) {
      const fix = "give the number of a private chat or a group as chat_id in webhook_url";
      return {
        problem: "replies cannot come from a Telegram channel, or a chat given by name",
        fix,
      };
    }
    if (!chat.startsWith("-") || people) return undefined;
    const fix = "set replies_from in the config to their Telegram user ids";
    return { problem: "the Telegram chat is a group, and nobody is named who may answer", fix };
  },
  messageIn: ({ result }) => Object(result).message_id?.toString(),
  read,
};

export const telegram: Webhook = {
  owns: (url) => url.hostname === "api.telegram.org" || /^\/bot\d+:/.test(url.pathname),
  post(alert, url) {
    const chat = url.searchParams.get("chat_id");
    if (!chat) throw new Error("the URL needs a chat: end it with /sendMessage?chat_id=ID");
    const thread = url.searchParams.get("message_thread_id");
    url.pathname = url.pathname.replace(/(\/bot[^/]+)\/?$/, "$1/sendMessage");
    const request = jsonPost(url, {
      chat_id: chat,
      message_thread_id: thread ? Number(thread) : undefined,
      // With no parse_mode the text is plain.
      text: render(alert, { limit: 4096, escape: defuseNames, hasButtons: true }),
      link_preview_options: { is_disabled: true },
      reply_markup: keyboardOf(alert),
    });
    return { ...request, most: REPLY_BYTES };
  },
  readRefusal: (_, json) => ({ retryAfter: Number(Object(json.parameters).retry_after) }),
  // A group that becomes a supergroup gets a new id.
  movedTo(old, json) {
    const chat = Object(json.parameters).migrate_to_chat_id;
    if (!Number.isSafeInteger(chat)) return undefined;
    const url = new URL(old);
    url.searchParams.set("chat_id", chat);
    const advice = `This group has a new id: put chat_id=${chat} in webhook_url. ` +
      "Until then, alerts have no buttons, and replies are not read.";
    return { url, advice };
  },
  wayBack,
};
