import { type AnyNode, parse } from "acorn";
import { ancestor } from "acorn-walk";
import MagicString from "magic-string";

/**
 * Rewrites, as expressions in parentheses, the functions of a module that end at these offsets. V8
 * compiles such a function at load, and Deno caches only what was compiled at load: the rest is
 * compiled anew in every process that calls it.
 */
export function compileEagerly(code: string, ends: Set<number>): string {
  const text = new MagicString(code);

  function wrap({ start, end }: AnyNode, before: string, after: string): void {
    text.prependRight(start, before).appendLeft(end, after);
  }

  /** A declaration is usable from the top of its scope, so its replacement has to go there. */
  function hoist({ start, end }: AnyNode, scope: AnyNode): void {
    const top = scope.type === "Program" ? 0 : scope.start + 1;
    if (start !== top) text.appendLeft(start, ";").move(start, end, top);
  }

  /** Makes a method of an object into a property, and one of a class into a field. */
  function unmethod(member: AnyNode, joint: string, after: string): void {
    if (member.type !== "Property" && member.type !== "MethodDefinition") return;
    const { start, key, value, computed } = member;
    if (value.type !== "FunctionExpression" || !ends.has(value.end) || computed) return;
    if (value.generator || code.slice(value.start, value.end).includes("super")) return;
    if (start < key.start) text.remove(start, key.start);
    wrap(value, `${joint}(${value.async ? "async " : ""}function`, `)${after}`);
  }

  ancestor(parse(code, { ecmaVersion: "latest", sourceType: "module" }), {
    ArrowFunctionExpression(node) {
      if (ends.has(node.end)) wrap(node, "(", ")");
    },
    FunctionDeclaration(node, _, ancestors) {
      const [scope, owner] = ancestors.toReversed().slice(1) as AnyNode[];
      if (!node.id || !ends.has(node.end)) return;
      if (scope.type !== "Program" && !owner.type.includes("Function")) return;
      wrap(node, `var ${node.id.name}=(`, ");");
      hoist(node, scope);
    },
    Property(node) {
      if (node.method) unmethod(node, ":", "");
    },
    MethodDefinition(node) {
      if (node.kind === "method" && !node.static) unmethod(node, "=", ";");
    },
  });
  return text.toString();
}
