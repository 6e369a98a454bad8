// A loopback Telegram that keeps the rules of the Bot API's documentation and server.

import { DAY } from "./replies.ts";

export const ME = 4242;

function refusal(error_code, description) {
  return Response.json({ ok: false, error_code, description }, { status: error_code });
}

/** Answers the sandbox's webhook as a bot in one chat, and turns replies on. */
export function startTelegram(box, { chat = ME, config = "" } = {}) {
  let [lastMessage, lastUpdate, lastActive] = [0, 900_000, box.now];
  const bot = {
    /** What the bot has sent, and the rows of the keyboard that the chat shows now. */
    sent: [],
    keyboard: [],
    /** The updates that no offset has confirmed. */
    updates: [],
    /** The names of the methods that were called. */
    calls: [],
    webhookUrl: "",
    hasOtherReader: false,
    allowedUpdates: undefined,
    /** Is awaited before an offset takes effect. If it gives false, the request never arrived. */
    beforeConfirming: () => true,
    /** A message to the bot. `more` replaces its fields. */
    type(text, more = {}) {
      if (box.now - lastActive > 7 * DAY) lastUpdate = 17;
      lastActive = box.now;
      const where = { id: chat, type: chat < 0 ? "supergroup" : "private" };
      const message = { message_id: ++lastMessage, date: box.now, chat: where, from: { id: ME } };
      if (bot.allowedUpdates?.includes("message") === false) return;
      bot.updates.push({ update_id: ++lastUpdate, message: { ...message, text, ...more } });
    },
    button: (start) => bot.keyboard.flat().find((text) => text.startsWith(start)),
    press: (start, more) => bot.type(bot.button(start), more),
    reply: ({ message_id }, text, more) =>
      bot.type(text, { reply_to_message: { message_id }, ...more }),
  };

  const methods = {
    sendMessage({ chat_id, text, reply_markup }) {
      if (Number(chat_id) !== chat) return refusal(400, "Bad Request: chat not found");
      if (!text || text.length > 4096) return refusal(400, "Bad Request: message is too long");
      if (reply_markup) {
        const { keyboard, remove_keyboard } = reply_markup;
        if (!keyboard?.length && !remove_keyboard) return refusal(400, "Bad Request: no keyboard");
        bot.keyboard = keyboard?.map((row) => row.map(({ text }) => text)) ?? [];
      }
      bot.sent.push({ message_id: ++lastMessage, text });
      return bot.sent.at(-1);
    },
    getWebhookInfo: () => ({ url: bot.webhookUrl, allowed_updates: bot.allowedUpdates }),
    async getUpdates({ offset, limit = 100, timeout = 0, allowed_updates }) {
      if (bot.webhookUrl) {
        return refusal(409, "Conflict: can't use getUpdates while webhook is active");
      }
      if (limit < 1 || limit > 100) return refusal(400, "Bad Request: limit");
      if (allowed_updates) {
        bot.allowedUpdates = allowed_updates.length ? allowed_updates : undefined;
      }
      if (offset !== undefined && !await bot.beforeConfirming()) return [];
      bot.updates = bot.updates.filter(({ update_id, message }) =>
        update_id >= (offset ?? 0) && box.now - message.date <= DAY
      );
      // Only a request that is kept waiting is ended by another's.
      if (bot.hasOtherReader && timeout > 0 && bot.updates.length === 0) {
        return refusal(409, "Conflict: terminated by other getUpdates request");
      }
      return bot.updates.slice(0, limit);
    },
  };

  box.webhook.answer = async ({ url, body }) => {
    const [, name] = /^\/bot123:secret-token\/(\w+)$/.exec(url.pathname) ?? [];
    if (!methods[name]) return refusal(404, "Not Found");
    bot.calls.push(name);
    const result = await methods[name](JSON.parse(body));
    return result instanceof Response ? result : Response.json({ ok: true, result });
  };
  box.env.CLAUDE_GUARD_WEBHOOK_URL =
    `${box.webhook.origin}/bot123:secret-token/sendMessage?chat_id=${chat}`;
  box.write(box.configFile, `replies = true\n${config}`, 0o600);
  return bot;
}
