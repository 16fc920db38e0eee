# What a finding of each class says.

sql:
  title: SQL injection
  cwe: 89
  severity: critical
  impact: An attacker can read, change or delete any data that the database account can reach.
  fix_plan: Pass values as bound parameters, and choose table and column names from a fixed list.
  verify: Send a value that holds a single quote. It must be treated as data, with no SQL error and no extra rows.

nosql:
  title: NoSQL injection
  cwe: 943
  severity: high
  impact: An attacker can add query operators, to skip a check or read other people's documents.
  fix_plan: Convert each value to the expected type before it enters the query, and do not use $where.
  verify: "Send an object such as {\"$ne\": null} where text is expected. It must match nothing."

command:
  title: Command injection
  cwe: 78
  severity: critical
  impact: An attacker can run programs with the rights of this process.
  fix_plan: Run a fixed program with a list of arguments and no shell, or quote each value with shlex.quote.
  verify: Send a value that ends in `; echo MARK`. No second command may run.

code:
  title: Code injection
  cwe: 94
  severity: critical
  impact: An attacker can run Python inside this process.
  fix_plan: Parse the data with ast.literal_eval or json.loads, or choose the action from a fixed table.
  verify: Send `len('MARK')`. It must be refused, not answered with 4.

template:
  title: Template injection
  cwe: 1336
  severity: critical
  impact: An attacker can run template code, which usually leads to running Python.
  fix_plan: Keep the template constant, and pass the data as variables.
  verify: Send `{{ 7 * 7 }}`. The answer must not hold 49.

ldap:
  title: LDAP injection
  cwe: 90
  severity: high
  impact: An attacker can widen a directory search, to read entries or skip a login.
  fix_plan: Escape each value with escape_filter_chars.
  verify: Send `*`. It must match no entry.

xpath:
  title: XPath injection
  cwe: 643
  severity: high
  impact: An attacker can read any part of the XML document.
  fix_plan: Pass values as XPath variables.
  verify: Send a value that holds a single quote. It must be treated as data.

deserialization:
  title: Insecure deserialisation
  cwe: 502
  severity: critical
  impact: Loading an attacker's data can run any code.
  fix_plan: Use a format that holds only data, with json.loads or yaml.safe_load.
  verify: Send a serialised object that names a harmless function. The function must not be called.

path:
  title: Path traversal
  cwe: 22
  severity: high
  impact: An attacker can read or write files outside the intended folder.
  fix_plan: Resolve the path, and refuse it unless it lies inside the intended folder.
  verify: Ask for a marker file outside the folder, by `../` and by its absolute path. Both must be refused.

ssrf:
  title: Server-side request forgery
  cwe: 918
  severity: high
  impact: An attacker can make this server call internal services.
  fix_plan: Accept only hosts from a fixed list, and do not follow redirects.
  verify: Give the address of a test server of your own on loopback. It must receive no request.

xss:
  title: Cross-site scripting
  cwe: 79
  severity: medium
  impact: An attacker can run script in another user's browser.
  fix_plan: Escape the data, or render it through a template that escapes.
  verify: Send `<b>MARK</b>`. The page must hold `&lt;b&gt;`.

xxe:
  title: XML external entities
  cwe: 611
  severity: high
  impact: An XML document can read local files or call internal services.
  fix_plan: Switch external entities off, or parse with defusedxml.
  verify: Send a document whose entity names a marker file. The file's text must not appear.

redirect:
  title: Open redirect
  cwe: 601
  severity: medium
  impact: A link to this site can lead to an attacker's site.
  fix_plan: Redirect only to local paths or to hosts from a fixed list.
  verify: Give `https://example.org/` as the target. The Location header must stay on this site.

weak-random:
  title: Predictable random value
  cwe: 330
  severity: medium
  impact: An attacker can predict tokens, codes or passwords.
  fix_plan: Use the secrets module or random.SystemRandom.
  verify: Call random.seed(0) before each of two runs. The values must differ.

weak-hash:
  title: Weak hash
  cwe: 328
  severity: medium
  impact: An attacker can forge data with the same digest, or recover a hashed password.
  fix_plan: Use SHA-256, or scrypt or Argon2 for passwords. If the digest protects nothing, pass usedforsecurity=False.
  verify: Check that the digest is no longer MD5 or SHA-1.

password-hash:
  title: Fast password hash
  cwe: 916
  severity: medium
  impact: Stolen hashes can be cracked at billions of guesses a second.
  fix_plan: Use scrypt, Argon2 or bcrypt with a salt, and rehash each password at its next login.
  verify: Hash one password twice. The results must differ.

weak-cipher:
  title: Weak cryptography
  cwe: 327
  severity: medium
  impact: An attacker can read or alter the encrypted data.
  fix_plan: Use AES-GCM or ChaCha20-Poly1305, and RSA keys of at least 2048 bits.
  verify: Check the algorithm, mode and key size in use.

secret:
  title: Secret in source code
  cwe: 798
  severity: high
  impact: Whoever can read the code or its history has the credential.
  fix_plan: Read it from the environment or a secret store, and replace the leaked value.
  verify: Search the tree for the old value, and check that the service no longer accepts it.

tls:
  title: Unchecked TLS certificate
  cwe: 295
  severity: medium
  impact: Someone on the network can read and change the traffic.
  fix_plan: Leave certificate checks on. For a private authority, pass its certificate.
  verify: Connect to a test server of your own with a self-signed certificate. The call must fail.

unverified-token:
  title: Unverified token
  cwe: 347
  severity: high
  impact: An attacker can write a token for any user.
  fix_plan: Verify the signature, with a fixed list of algorithms.
  verify: Send a token signed with another key. It must be refused.

insecure-cookie:
  title: Cookie without Secure
  cwe: 614
  severity: low
  impact: Someone on the network can read the cookie.
  fix_plan: Pass secure=True.
  verify: Check that the Set-Cookie header holds Secure.

debug:
  title: Debug mode
  cwe: 489
  severity: medium
  impact: Error pages show code and settings, and may offer a console.
  fix_plan: Switch debug mode off, or take it from the environment.
  verify: Cause an error. The answer must hold no traceback.

authentication:
  title: Missing authentication
  cwe: 306
  severity: high
  impact: Anyone who can reach the server can use this sensitive route.
  fix_plan: Require a login, as the other routes do.
  verify: Call the route with no credentials. It must answer 401 or 403.

authorization:
  title: Missing authorisation
  cwe: 862
  severity: high
  impact: Any user who is logged in can use this administrative route.
  fix_plan: Check the user's role before acting.
  verify: Call the route as an ordinary user. It must answer 403.

ownership:
  title: Missing ownership check
  cwe: 639
  severity: high
  impact: A user can reach another user's record by changing its id.
  fix_plan: Look the record up by its owner as well as its id.
  verify: Ask for one user's record as another user. It must answer 403 or 404.
