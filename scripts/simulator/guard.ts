// The guard as a simulated program. Each process runs main.ts anew, with modules of its own, and
// finds the simulated computer behind `Deno`, the clock and node:sqlite.

import { build, type Plugin, stop } from "esbuild";
import { createHash } from "node:crypto";
import { fileURLToPath } from "node:url";
import { joinBytes } from "../../lib/base/bytes.ts";
import type { Stream } from "../../lib/base/output.ts";
import type { Process, Program, Start } from "./computer.ts";
import { fileCalls, openDatabase } from "./disk.ts";

export const GUARD = "/home/me/.local/bin/claude-quota-guard";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const STAND_IN = `${ROOT}scripts/simulator/child.ts`;
const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];

/** A change to one file of lib/, by which a test breaks a rule. */
export interface Mutation {
  file: string;
  from: string;
  to: string;
}

type Main = (...globals: unknown[]) => void;

function sourcePlugin(mutation?: Mutation): Plugin {
  return {
    name: "simulator",
    setup({ onResolve, onLoad }) {
      onResolve({ filter: /\/child\.ts$/ }, ({ importer }) => {
        return importer === STAND_IN ? undefined : { path: STAND_IN };
      });
      if (!mutation) return;
      onLoad({ filter: new RegExp(`/${mutation.file}$`) }, ({ path }) => {
        const source = Deno.readTextFileSync(path);
        if (!source.includes(mutation.from)) throw new Error(`${path} lacks: ${mutation.from}`);
        return { contents: source.replace(mutation.from, mutation.to), loader: "ts" };
      });
    },
  };
}

function streamOf(process: Process, name: Stream): object {
  const writeSync = (bytes: Uint8Array): number => {
    process.print(name, decoder.decode(bytes));
    return bytes.length;
  };
  const write = (bytes: Uint8Array): Promise<number> => Promise.resolve(writeSync(bytes));
  return { writeSync, write, isTerminal: () => false };
}

/** For the few programs that are started around lib/process/child.ts. */
function commandOf(process: Process): unknown {
  return function (program: string, options: Deno.CommandOptions & Partial<Start>): object {
    const { args = [], cwd = process.cwd, env, clearEnv, detached } = options;
    function spawn(): object {
      const output = { stdout: "", stderr: "" };
      const pipe = options.stdin === "piped" ? new TransformStream() : undefined;
      const start: Start = {
        input: pipe?.readable,
        ...{ cwd, env: { ...!clearEnv && process.env, ...env } },
        onOutput: (stream, text) => output[stream] += text,
      };
      process.changes();
      const child = process.computer.start(
        [program, ...args],
        start,
        detached ? undefined : process,
      );
      if (!child) throw new Deno.errors.NotFound(program);
      const bytes = (stream: Stream): Uint8Array => encoder.encode(output[stream]);
      return {
        stdin: pipe?.writable,
        status: child.status,
        unref() {},
        output: () =>
          child.status.then((exit) => ({
            ...exit,
            ...{ stdout: bytes("stdout"), stderr: bytes("stderr") },
          })),
      };
    }
    function outputSync(): object | undefined {
      if (program !== "/usr/bin/env") return undefined;
      const lines = Object.entries(process.env).map(([name, value]) => `${name}=${value}\n`);
      return { stdout: encoder.encode(lines.join("")) };
    }
    return { spawn, outputSync };
  };
}

function denoOf(process: Process): object {
  const { computer, env, pid, input = "" } = process;
  let readable: ReadableStream<Uint8Array> | undefined;
  const granted = (): object => ({ state: "granted" });
  return {
    ...fileCalls(computer.disk, process),
    ppid: process.parent?.pid ?? 1,
    ...{ pid, args: process.args, errors: Deno.errors, SeekMode: Deno.SeekMode },
    ...{ build: { os: "linux", standalone: true }, execPath: () => GUARD, cwd: () => process.cwd },
    ...{ uid: () => 1, hostname: () => "simulated", Command: commandOf(process) },
    ...{ stdout: streamOf(process, "stdout"), stderr: streamOf(process, "stderr") },
    permissions: { querySync: granted, requestSync: granted, revokeSync: granted },
    env: {
      get: (name: string) => env[name],
      set: (name: string, value: string) => env[name] = value,
      delete: (name: string) => delete env[name],
    },
    stdin: {
      isTerminal: () => false,
      get readable() {
        return readable ??= typeof input === "string"
          ? ReadableStream.from(input ? [encoder.encode(input)] : [])
          : input;
      },
    },
    addSignalListener: (signal: string, listener: () => void) =>
      process.listeners.set(signal, listener),
    removeSignalListener: (signal: string) => process.listeners.delete(signal),
    kill(target: number, signal: Deno.Signal | 0) {
      process.looks();
      const found = target > 0
        ? computer.processes.get(target)
        : computer.processes.values().find((other) => isInGroup(other, -target));
      if (!found) throw new Deno.errors.NotFound("No such process");
      if (signal) found.kill(signal);
    },
    exit: (code: number) => process.exit({ code, signal: null }),
  };
}

function isInGroup(process: Process | undefined, group: number): boolean {
  return process !== undefined && (process.pid === group || isInGroup(process.parent, group));
}

/** All that would let real time or chance in. */
function globalsOf(process: Process): Record<string, unknown> {
  const { computer } = process;
  const randomBytes = (bytes: Uint8Array): Uint8Array =>
    bytes.map(() => computer.random.between(0, 256));
  function SimulatedDate(...given: [number]): Date {
    return given.length > 0 ? new Date(...given) : new Date(computer.milliseconds);
  }
  return {
    simulated: process,
    Deno: denoOf(process),
    Date: Object.assign(SimulatedDate, {
      ...{ now: () => computer.milliseconds, parse: Date.parse, UTC: Date.UTC },
    }),
    Math: Object.assign(Object.create(Math), { random: () => computer.random.between(0, 1) }),
    performance: { now: () => computer.elapsed * 1000 },
    AbortSignal: {
      any: (signals: AbortSignal[]) => AbortSignal.any(signals),
      abort: (reason: unknown) => AbortSignal.abort(reason),
      timeout(milliseconds: number) {
        const timer = new AbortController();
        process.setTimer(milliseconds / 1000, () => timer.abort("time is up"));
        return timer.signal;
      },
    },
    crypto: {
      getRandomValues: randomBytes,
      randomUUID: () =>
        randomBytes(new Uint8Array(16)).toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-"),
      subtle: {
        digest: (_: string, bytes: Uint8Array) =>
          Uint8Array.from(createHash("sha256").update(bytes).digest()).buffer,
      },
    },
    fetch(url: URL, request: RequestInit) {
      const text = computer.fetch(process, new URL(url), request);
      const body = ReadableStream.from([encoder.encode(text)]);
      return Promise.resolve({ ok: true, status: 200, headers: new Map(), body });
    },
    Blob: function (parts: (Uint8Array | string)[]) {
      const bytes = joinBytes(
        parts.map((part) => typeof part === "string" ? encoder.encode(part) : part),
      );
      return { bytes: () => Promise.resolve(bytes), stream: () => ReadableStream.from([bytes]) };
    },
    process: { getBuiltinModule: () => ({}) },
    addEventListener() {},
  };
}

export async function loadGuard(mutation?: Mutation): Promise<Program> {
  const { outputFiles: [{ text }] } = await build({
    ...{ entryPoints: [`${ROOT}main.ts`], bundle: true, write: false, format: "cjs" },
    ...{ packages: "external", supported: { "dynamic-import": false }, logLevel: "silent" },
    plugins: [sourcePlugin(mutation)],
  }).finally(stop);
  // Libraries keep no state of ours, so all processes share them.
  const libraries: Record<string, object> = {};
  for (const [, name] of text.matchAll(/\brequire\("(.+?)"\)/g)) {
    libraries[name] = { __esModule: true, ...await import(name) };
  }
  const body = text.replace(/__toESM\((require\(".+?"\))(, 1)?\)/g, "$1");
  let main: Main | undefined;
  return (process) => {
    const own: Record<string, object> = {
      "node:process": { argv0: process.command[0] },
      "node:sqlite": {
        DatabaseSync: function (path: string) {
          return openDatabase(process.computer.disk, process, path);
        },
      },
    };
    const require = (name: string): object => own[name] ?? libraries[name];
    const globals = { ...globalsOf(process), require };
    main ??= new Function(...Object.keys(globals), `"use strict";${body}`) as Main;
    return void main(...Object.values(globals));
  };
}
