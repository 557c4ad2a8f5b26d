// The router provides this import, so the bundler must leave it alone.
export default { external: [/^databus:/] };
