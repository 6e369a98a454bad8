import assert from "node:assert/strict";
import { redact, redactWords } from "../../lib/base/redact.ts";

/** In each text, SECRET stands for the value that must go. All the rest must stay. */
function assertHidden(texts, secret = "hush0hush1hush2hush3") {
  for (const text of texts) {
    assert.equal(redact(text.replace("SECRET", secret)), text.replace("SECRET", "[redacted]"));
  }
}

Deno.test("a credential in a URL's query is hidden, and the rest of the URL stays", () => {
  assertHidden([
    "GET https://maps.example.com/api?key=SECRET failed",
    "https://example.com/v1?q=oslo&key=SECRET&units=metric",
    '<a href="https://example.com/?a=1&amp;Key=SECRET">',
    "/hook?subscription-key=SECRET",
    "https://example.com/feed?auth=SECRET#top",
    "https://example.com/login?user=bob&pass=SECRET",
    "https://example.com/api/run?code=SECRET",
    "https://example.com/weather?appid=SECRET",
    "https://example.com/cart;jsessionid=SECRET",
    "https://example.com/file?X-Amz-Credential=SECRET&X-Amz-Expires=60",
    "next=https%3A%2F%2Fexample.com%2F%3Fkey%3DSECRET",
  ]);
});

Deno.test("a password on a command line is hidden, and the rest of the command stays", () => {
  const commands = [
    "sshpass -p SECRET ssh -p 2222 deploy@host",
    "/usr/bin/sshpass -v -pSECRET scp a host:",
    "sshpass -P passphrase -p SECRET ssh host",
    "+ sshpass -p 'SECRET' rsync a b",
    "Command '['sshpass', '-p', 'SECRET', 'ssh', 'host']' returned non-zero exit status 5",
    '["mysqldump","-u","root","-pSECRET","shop"]',
    "mariadb -u root -pSECRET shop",
    "7z x -pSECRET backup.7z",
    "docker login -u bob -p SECRET registry.example.com",
    'mongosh "mongodb://db/shop" -u bob -p SECRET',
    "redis-cli -h cache -a SECRET ping",
    "sqlcmd -S db -U sa -P SECRET",
    "unzip -P SECRET a.zip",
    "ldapsearch -x -D cn=admin -w SECRET",
    "ssh-keygen -t ed25519 -N SECRET",
    "openssl pkcs12 -in a.p12 -passin pass:SECRET",
    "keytool -list -storepass SECRET",
    "security unlock-keychain -p SECRET build.keychain",
    "smbclient //host/share -U bob%SECRET",
    "lftp -u bob,SECRET host",
    "curl -s --proxy-user bob:SECRET https://example.com",
    "curl -ubob:SECRET https://example.com",
    "echo SECRET | sudo -S reboot",
    "echo SECRET | docker login -u bob --password-stdin",
  ];
  assertHidden(commands);
  assertHidden(commands, "x1!");
});

Deno.test("the value of an option or setting that is named like a secret is hidden", () => {
  assertHidden([
    "gpg --batch --passphrase SECRET -d a.gpg",
    "deploy --client-secret SECRET --region eu",
    "wget --http-password SECRET https://example.com",
    "['deploy', '--access-token', 'SECRET']",
    "aws configure set aws_secret_access_key SECRET",
    "npm config set //registry.example.com/:_authToken SECRET",
  ]);
});

Deno.test("ports, paths and error codes stay readable", () => {
  for (
    const text of [
      "sshpass -e ssh -p 2222 deploy@host",
      "sshpass -f secret.txt ssh -p 2222 deploy@host",
      "docker login && docker run -p 8080:80 app",
      "mysql -u root -p shop",
      "claude-quota-guard --job mongo-backup -- claude -p 'Check the backup'",
      "login failed for mkdir -p build",
      "redis-cli -p 6379 ping",
      "npm run security -w packages/api",
      "psql --no-password shop --max-tokens 4000 --password-file secrets.txt",
      "https://example.com/errors?code=404&id=0123456789abcdef0123&keyword=monkeys",
      "KeyError: key=customer",
    ]
  ) assert.equal(redact(text), text);
});

Deno.test("a stored command loses a password that only its program gives away", () => {
  assert.deepEqual(
    redactWords(["sshpass", "-p", "a b", "ssh", "-p", "22", "mysql", "-phush hush"]),
    ["sshpass", "-p", "[redacted]", "ssh", "-p", "22", "mysql", "-p[redacted]"],
  );
});

// A pattern that matched slowly would keep this from ever finishing.
Deno.test("a long text of commands with no password is left as it is", () => {
  for (
    const unit of [
      "az login ",
      "'mongo', ",
      'curl "a" ',
      "security ",
      "echo -stdin ",
      "?a-",
      "--a-",
    ]
  ) {
    const text = unit.repeat(200_000 / unit.length);
    assert.ok(redact(text) === text, unit);
  }
});
