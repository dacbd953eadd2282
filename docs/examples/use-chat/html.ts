export const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>agentchart with useChat</title>
<link rel="icon" href="data:,">
<style>
  :root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }
  body { margin: 0 auto; max-width: 44rem; padding: 0 1rem; }
  h1 { font-size: 1.1rem; }
  article { margin: .75rem 0; overflow-wrap: anywhere; white-space: pre-wrap; }
  article p { margin: .25rem 0; }
  .user { background: #3b82f622; border-radius: .75rem; margin-left: auto; padding: .25rem .75rem; width: fit-content; }
  .tool { border: 1px solid #8886; border-radius: .5rem; margin: .5rem 0; padding: .5rem .75rem; }
  .reasoning { font-style: italic; opacity: .7; }
  [role=alert] { color: #dc2626; }
  form { background: Canvas; bottom: 0; display: flex; gap: .5rem; padding: 1rem 0; position: sticky; }
  input { flex: 1; min-width: 0; }
  input, button { font: inherit; padding: .35rem .75rem; }
  .tool button { margin-right: .5rem; }
</style>
<div id="root"></div>
<script type="module" src="/page.js"></script>
</html>`;
