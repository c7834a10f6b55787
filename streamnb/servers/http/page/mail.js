// A pasted mail is characters, and the server reads bytes in the charsets that the mail declares.

const HEADERS = /^(?:From .*\n)?(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*){2,}/;
const OF_MAIL = /^(Return-Path|Received|Delivered-To|From|To|Subject|Date|Message-ID|MIME-Version|Content-Type):/im;
const MAX_DEPTH = 32;

export const looksLikeMail = (text) => OF_MAIL.test(HEADERS.exec(`${text.replace(/\r+\n?/g, "\n").trimStart()}\n`)?.[0] ?? "");

const parameter = (name, text) => new RegExp(`\\b${name}\\s*=\\s*(?:"([^"]+)"|'?([^\\s;'">]+))`, "i").exec(text)?.slice(1).join("");

/** The text of a part in runs, each with the charset that is declared for it, if any. */
function runs(part, depth = 0) {
  const [head] = /^(?:[^\n]+\n)*\n?/.exec(part);
  const body = part.slice(head.length);
  const type = /^Content-Type:\s*(.*(?:\n[ \t].*)*)/im.exec(head)?.[1] ?? "";
  const boundary = /^multipart\//i.test(type) && parameter("boundary", type);
  if (depth < MAX_DEPTH && /^message\//i.test(type)) return [[head], ...runs(body, depth + 1)];
  if (depth < MAX_DEPTH && boundary) {
    const delimiter = new RegExp(`^(--${boundary.replace(/\W/g, "\\$&")}(?:--)?[ \\t]*\\n)`, "m");
    return [[head], ...body.split(delimiter).flatMap((piece) => runs(piece, depth + 1))];
  }
  const inPage = /^text\/html/i.test(type) && /<meta\s[^<>]*charset[^<>]*/i.exec(body)?.[0];
  return [[part, parameter("charset", type) ?? (inPage ? parameter("charset", inPage.replaceAll('"', "'")) : undefined)]];
}

const tables = new Map();

/** The bytes of each character. A browser writes only UTF-8, but reads any charset, so its reading is inverted. */
function tableOf(decoder) {
  if (!tables.has(decoder.encoding)) {
    const table = new Map();
    const note = (...bytes) => {
      const char = decoder.decode(Uint8Array.from(bytes));
      if (char.length === 1 && !table.has(char)) table.set(char, bytes);
    };
    for (let first = 0; first < 256; first++) note(first);
    for (let pair = 0x8140; pair < 0xffff; pair++) note(pair >> 8, pair & 0xff);
    table.delete("\ufffd");
    tables.set(decoder.encoding, table);
  }
  return tables.get(decoder.encoding);
}

/** Null if the charset cannot hold the text. One that is missing or unknown is UTF-8 to the server. */
function encoded(text, charset) {
  let decoder;
  try {
    decoder = new TextDecoder(/ascii/i.test(charset) ? undefined : charset);
  } catch {
    return text;
  }
  if (decoder.encoding === "utf-8" || /^[\0-\x7f]*$/.test(text)) return text;
  const table = tableOf(decoder);
  const bytes = Array.from(text, (char) => table.get(char));
  return bytes.includes(undefined) ? null : Uint8Array.from(bytes.flat());
}

/** The file that a pasted mail came from, and whether some of its characters are `unsure`. */
export function fileOf(mail) {
  const pieces = runs(mail.trimStart()).map(([text, charset]) => [encoded(text, charset), text]);
  const unsure = mail.includes("\ufffd") || pieces.some(([bytes]) => bytes === null);
  return { file: new Blob(pieces.map(([bytes, text]) => bytes ?? text)), unsure };
}
