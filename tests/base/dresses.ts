// Secrets of each kind, and the dresses in which programs print them.

import * as fc from "fast-check";

/** Every part of a planted secret is made of these, and nothing else in a test's text is. */
const LETTERS = "QZXJ79";
export const LEAK = /[QZXJ79]{5}/;

const pem = (kind, body, ...headers) =>
  [
    `-----BEGIN ${kind}-----`,
    ...headers,
    ...Array(23).fill(body.repeat(2).slice(0, 64)),
    `${body.slice(0, 10)}==`,
    `-----END ${kind}-----`,
  ].join("\n");

const KINDS = [
  (body) => `sk-ant-api03-${body}`,
  (body) => `sk-proj-${body}`,
  (body) => `ghp_${body}`,
  (body) => `AKIA${body.slice(0, 16)}`,
  (body) => `DB_PASSWORD="${body} ${body}"`,
  (body) => `API_TOKEN=${body}`,
  (body) => `{"refresh_token": "${body}\\"${body}"}`,
  (body) => `{'password': '${body}'}`,
  (body) => `Authorization: Bearer ${body}`,
  (body) => `postgres://u:${body}@${body}@db/app`,
  (body) => `https://${body}@github.com/me/repo`,
  (body) => `https://a.blob.core.windows.net/c?sv=1&sig=${body}`,
  (body) => `"refresh_token" :\t"${body}"`,
  (body) => `db_password=${body};${body}&${body}`,
  (body) => `DB_PASSWORD=${body}\\ ${body}"${body}`,
  (body) => `+ export 'DB_PASSWORD=${body} ${body}'`,
  (body) => `Server=db;Pwd=${body};`,
  (body) => `{"name": "DB_PASSWORD", "value": "${body}"}`,
  (body) => `{"auths": {"host": {"auth": "${body}"}}}`,
  (body) => `<password>${body}</password>`,
  (body) => `Cookie: theme=dark; id=${body}`,
  (body) => `machine host login me password ${body}`,
  (body) => `mysqldump -u root -p${body} app`,
  (body) => `https://discord.com/api/webhooks/1/${body}`,
  (body) => pem("OPENSSH PRIVATE KEY", body),
  (body) => pem("RSA PRIVATE KEY", body, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0F", ""),
  (body) => pem("PGP PRIVATE KEY BLOCK", body, "Comment: made (by) gpg 2.4", ""),
];

const eachLine = (dress) => (text) => text.split("\n").map(dress).join("\n");

const DRESSES = [
  (text) => JSON.stringify({ content: `key:\n${text}` }),
  (text) => JSON.stringify({ lines: text.split("\n") }),
  (text) => JSON.stringify(text).replaceAll("/", "\\/"),
  eachLine((line) => `\x1b[1;31m${line}\x1b[0m`),
  eachLine((line) => `+${line}`),
  eachLine((line) => `-${line}`),
  eachLine((line, index) => `${index}\t${line}`),
  eachLine((line) => `12:00:01 INFO app: ${line}`),
  (text) => text.replaceAll("\n", "\r\n"),
];
/** These go on last, as they do in life. */
const OUTER_DRESSES = [
  (text) => text,
  (text) => `GET /callback?state=${encodeURIComponent(text)}`,
  (text) => text.replace(/ant|KEY|token|QZ/g, "^[[1m$&^[[m"),
  // As from `grep --color`.
  (text) => text.replace(/ant|KEY|token|QZ/g, "\x1b[01;31m\x1b[K$&\x1b[m\x1b[K"),
];

/** A secret of any kind, in up to three dresses. */
export const dressedSecret = fc.tuple(
  fc.string({ unit: fc.constantFrom(...LETTERS), minLength: 36, maxLength: 48 }),
  fc.constantFrom(...KINDS),
  fc.array(fc.constantFrom(...DRESSES), { maxLength: 2 }),
  fc.constantFrom(...OUTER_DRESSES),
).map(([body, kind, dresses, outer]) =>
  [...dresses, outer].reduce((text, dress) => dress(text), kind(body))
);
