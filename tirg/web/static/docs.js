// Shows openapi.json, which FastAPI's own docs page would do with scripts from a CDN.
const spec = await (await fetch("openapi.json")).json();

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function shape(schema) {
  if (schema.$ref) return shape(spec.components.schemas[schema.$ref.split("/").pop()]);
  if (schema.items) return [shape(schema.items)];
  if (schema.properties) return Object.fromEntries(Object.entries(schema.properties).map(([k, v]) => [k, shape(v)]));
  return schema.additionalProperties ? { "…": shape(schema.additionalProperties) } : schema.type;
}

for (const [path, methods] of Object.entries(spec.paths)) {
  for (const [method, { description, parameters = [], requestBody, responses }] of Object.entries(methods)) {
    const inputs = parameters.map((p) => [p.name, p.description ?? p.schema.type]);
    if (requestBody) inputs.push(["(body)", requestBody.description]);
    const [[type, { schema }]] = Object.entries(responses[200].content);
    document.body.append(element(
      "article",
      element("h2", `${method.toUpperCase()} ${path}`),
      element("p", description),
      element("dl", ...inputs.flatMap(([name, meaning]) => [element("dt", name), element("dd", meaning)])),
      element("pre", schema ? JSON.stringify(shape(schema), null, 2).replace(/\[\s+("\w+")\s+\]/g, "[$1]") : type),
    ));
  }
}
