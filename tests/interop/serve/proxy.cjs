// proxy.cjs PORT TOKEN adds the token for a client that cannot, and prints its own port. Its own
// address in Host and Origin becomes the server's; any other passes as it came.
const http = require("node:http");

const [port, token] = process.argv.slice(2);
const proxy = http.createServer((request, response) => {
  const own = new RegExp(`^(http://)?(127\\.0\\.0\\.1|localhost):${proxy.address().port}$`);
  const headers = request.rawHeaders.map((text) => text.replace(own, `$1$2:${port}`));
  headers.push("Authorization", `Bearer ${token}`);
  const options = { host: "127.0.0.1", port, method: request.method, path: request.url, headers };
  const forwarded = http.request(options, (reply) => {
    reply.pipe(response.writeHead(reply.statusCode, reply.rawHeaders));
  });
  request.pipe(forwarded).on("error", () => response.destroy());
});
proxy.listen(0, "127.0.0.1", () => console.log(proxy.address().port));
