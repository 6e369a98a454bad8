import { parse } from "acorn";
import { ancestor } from "acorn-walk";

/**
 * Puts in parentheses the functions of a module that end at these offsets. V8 compiles such a
 * function at load, and Deno caches only what was compiled at load: the rest is compiled anew in
 * every process that calls it.
 */
export function compileEagerly(code: string, ends: Set<number>): string {
  const marks: [offset: number, text: string][] = [];
  const hoisted: { name: string; start: number; end: number }[] = [];
  ancestor(parse(code, { ecmaVersion: "latest", sourceType: "module" }), {
    ArrowFunctionExpression({ start, end }) {
      if (ends.has(end)) marks.push([start, "("], [end, ")"]);
    },
    FunctionDeclaration({ id, start, end }, _, ancestors) {
      if (id && ends.has(end) && ancestors.length === 2) {
        hoisted.push({ name: id.name, start, end });
      }
    },
  });
  marks.sort((a, b) => a[0] - b[0]);

  function slice(start: number, end: number): string {
    let [text, from] = ["", start];
    for (const [offset, mark] of marks.filter(([offset]) => offset > start && offset <= end)) {
      text += code.slice(from, offset) + mark;
      from = offset;
    }
    return text + code.slice(from, end);
  }
  // A declaration is usable from the top of its module, so its replacement has to go there.
  const top = hoisted.map(({ name, start, end }) => `var ${name}=(${slice(start, end)});`);
  const starts = [0, ...hoisted.map(({ end }) => end)];
  const rest = starts.map((start, index) => slice(start, hoisted[index]?.start ?? code.length));
  return top.join("") + rest.join(";");
}
