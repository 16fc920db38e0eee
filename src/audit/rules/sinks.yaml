# Calls that do harm. A receiver of unknown type is `?`, so only `*.method` fits its methods.

sinks:
  - class: sql
    names: ["*.{executemany,executescript,exec_driver_sql,execute_sql,mogrify,fetchrow,fetchval,execute_fetchall}"]
    arguments: [0, sql, query, statement, operation]
    shape: text
  - class: sql
    names: ["*.execute"]
    arguments: [0, sql, query, statement, operation]
    shape: text
    when: [{of: receiver, matches: "(?i)cur|con|cnx|db|database|sess|engine|sql|pool|\\b(c|tx|txn)$"}]
  - class: sql
    names: ["*.{execute,exec,query,sql,raw,fetch,fetch_all,fetch_one,fetch_val,run,scalar,scalars,prepare,command}"]
    arguments: [0, sql, query, statement, operation]
    shape: text
    when: [{argument: [0, sql, query, statement, operation], matches: "(?is)^\\W*(select\\s|insert\\s+(or|into)|update\\s.*\\sset\\s|delete\\s+from|(drop|create|alter)\\s+table|pragma\\s|with\\s.*select|match\\s*\\()"}]
  - class: sql
    names:
      - "{sqlite3,aiosqlite,psycopg,psycopg2,asyncpg,aiopg,pymysql,aiomysql,MySQLdb,mysql,pyodbc,duckdb,django.db}.*.execute"
      - "{asyncpg,databases}.*.{fetch,fetch_all,fetch_one}"
      - "duckdb.*.{sql,query}"
      - "{sqlalchemy,sqlmodel,flask_sqlalchemy}.*.{text,literal_column}"
      - "django.*.RawSQL"
      - "*.objects.raw"
      - "{peewee,psycopg.sql,psycopg2.sql}.SQL"
      - "pandas.{read_sql,read_sql_query}"
      - "langchain_community.*SQLDatabase.from_uri.run"
    arguments: [0, sql, query, text, raw_query]
    shape: text
  - class: sql
    names: ["django.*.extra"]
    arguments: [select, where, tables, order_by]
  - class: sql
    names: ["*.{filter,where,having,from_statement}"]
    arguments: [0]
    shape: text
    when: [{argument: [0], matches: "(?i)^[\\w. ]+(=|\\blike\\b)\\s*['\\x01]"}]
  - class: nosql
    names: ["*.{find_one,find_one_and_update,find_one_and_delete,update_one,update_many,delete_one,delete_many,count_documents}"]
    arguments: [0, filter]
    shape: document
  - class: nosql
    names: ["{pymongo,motor,flask_pymongo}.*.{find,aggregate}"]
    arguments: [0, filter]
    shape: document

  - class: command
    names:
      - "os.{system,popen,popen2,popen3,popen4}"
      - "{subprocess,commands}.{getoutput,getstatusoutput}"
      - "asyncio.*.create_subprocess_shell"
      - "*.{exec_command,exec_run}"
      - "pexpect.{run,spawn}"
      - "{fabric,invoke}.*.{run,sudo,local}"
    arguments: [0, cmd, command]
  - class: command
    names: &subprocess ["subprocess.{run,call,check_call,check_output,Popen}"]
    arguments: [0, args]
    when: [{argument: [shell], matches: "^(?:True|1)$|^[a-z]"}]
  - class: command
    names: *subprocess
    arguments: [0, args, executable]
    shape: argv
  - class: command
    names: ["asyncio.*.create_subprocess_exec", "os.{execl,execlp,execv,execvp,execve,startfile}", "pty.spawn", "anyio.run_process"]
    arguments: ["*"]
    shape: argv

  - class: code
    names:
      - "{eval,exec,execfile}"
      - "runpy.{run_path,run_module}"
      - "code.*.{runsource,runcode,push}"
      - "{pandas,numexpr}.{eval,evaluate}"
      - "pandas.*.{query,eval}"
      - "sympy.*.{sympify,parse_expr}"
      - "PIL.ImageMath.{eval,unsafe_eval}"
      - "timeit.timeit"
      - "langchain*.PythonREPL.run"
    arguments: [0, source, expr]
    shape: text

  - class: code
    names: [__import__, importlib.import_module]
    arguments: [0, name]
    minor: true

  - class: template
    names:
      - "{flask,quart}.*.render_template_string"
      - "{jinja2,mako,django.template,tornado.template}.*.Template"
      - "{jinja2,django,flask}.*.from_string"
      - "*.{jinja_env,env}.from_string"
      - "bottle.{template,SimpleTemplate}"
    arguments: [0, source, text, template_string]
    shape: text
    unless: [{of: file, matches: "SandboxedEnvironment[()]"}]

  - class: ldap
    names: ["ldap3.*.{search,paged_search}"]
    arguments: [0, 1, search_base, search_filter]
  - class: ldap
    names: ["*.{search_s,search_st,search_ext,search_ext_s}", "ldap.*.search"]
    arguments: [0, 2, base, filterstr]
  - class: ldap
    names: ["*.search"]
    arguments: [1, search_filter]
    when: [{argument: [1, search_filter], matches: "^\\([&|!(]*\\w+="}]

  - class: xpath
    names: ["*.xpath", "lxml.etree.{XPath,ETXPath}", "{lxml,xml.etree,defusedxml}.*.{find,findall,findtext,iterfind}", "elementpath.Selector"]
    arguments: [0, path, _path]
  - class: xpath
    names: ["elementpath.{select,iter_select}"]
    arguments: [1, path]

  - class: deserialization
    names:
      - "{pickle,cPickle,_pickle,dill,cloudpickle,marshal}.{load,loads,Unpickler}"
      - "jsonpickle.{decode,loads}"
      - "yaml.{unsafe_load,unsafe_load_all,full_load,full_load_all}"
      - "{joblib.load,pandas.read_pickle,shelve.open}"
    arguments: [0, file, data, stream]
  - class: deserialization
    names: ["yaml.{load,load_all}"]
    arguments: [0, stream]
    unless: [{argument: [1, Loader], matches: Safe|Base}]
  - class: deserialization
    names: [torch.load]
    arguments: [0, f]
    unless: [{argument: [weights_only], matches: "True"}]
  - class: deserialization
    names: [numpy.load]
    arguments: [0, file]
    when: [{argument: [allow_pickle], matches: "True"}]

  - class: path
    names:
      - "open"
      - "{io,os,codecs,aiofiles,anyio}.{open,open_file}"
      - "{os,aiofiles.os}.{remove,unlink,rmdir,removedirs,listdir,scandir,walk,chmod,chown,truncate}"
      - "shutil.rmtree"
      - "glob.{glob,iglob}"
      - "{flask,quart,werkzeug.utils}.send_file"
      - "{fastapi,starlette,aiohttp}.*.FileResponse"
      - "sanic.response.{file,file_stream}"
      - "*.{to_csv,to_excel,savefig}"
    arguments: [0, file, filename, path_or_file]
    shape: text
  - class: path
    names: ["{flask,quart,werkzeug.utils}.send_from_directory"]
    arguments: [0, directory]
  # These take an uploaded file as readily as a path.
  - class: path
    names: ["{gzip,bz2,lzma,PIL.Image}.open", "pandas.{read_csv,read_excel,read_parquet}", "openpyxl.load_workbook"]
    arguments: [0, filename]
    shape: text
    unless: [{of: file, matches: "request\\.(files|FILES)|UploadFile|file_uploader|gradio"}]
  - class: path
    names: ["{fastapi,starlette,aiohttp}.*.FileResponse", "os.{remove,listdir}"]
    arguments: [path]
  - class: path
    names: ["os.{rename,replace,link,symlink}", "shutil.{copy,copy2,copyfile,copytree,move,unpack_archive}"]
    arguments: [0, 1, src, dst]
  - class: path
    names: ["pathlib.*.{open,unlink,rmdir,touch,iterdir,glob,rglob,rename,chmod}", "*.{read_text,read_bytes,write_text,write_bytes}"]
    arguments: [self]
  - class: path
    names: ["pathlib.*.{glob,rglob,rename}"]
    arguments: [0]
  - class: path
    names: ["{os,aiofiles.os}.{mkdir,makedirs}", "pathlib.*.mkdir"]
    arguments: [0, self]
    minor: true
  - class: path
    names: ["*.save"]
    arguments: [0, dst]
    shape: text
    when: [{argument: [self], matches: "^untrusted$"}]
  - class: path
    names: ["*.save"]
    arguments: [0, dst]
    shape: text
    when: [{of: receiver, matches: "(?i)file|upload|image|img|photo|avatar|picture|doc|attachment|^f$"}]
    unless: [{of: receiver, matches: "(?i)storage|profile"}, {argument: [1, content], matches: "."}]
  - class: path
    names: ["tarfile.*.{extractall,extract}"]
    arguments: [self]
    unless: [{argument: [filter], matches: data|tar}]

  - class: ssrf
    names:
      - "{requests,httpx}.{get,post,put,patch,delete,head,options}"
      - "{requests.Session,requests.session,httpx.Client,httpx.AsyncClient,aiohttp.ClientSession}.{get,post,put,patch,delete,head}"
      - "{urllib,urllib2,six.moves.urllib}.*.{urlopen,urlretrieve}"
      - "urllib.request.build_opener.open"
      - "{http.client,httplib}.{HTTPConnection,HTTPSConnection}"
      - "tornado.httpclient.*.fetch"
      - "{socket.create_connection,socket.socket.connect,socket.socket.connect_ex,httplib2.Http.request}"
      - "{playwright,selenium}.*.goto"
      - "*.{WebBaseLoader,ws_connect}"
      - "feedparser.parse"
    arguments: [0, url, host]
  - class: ssrf
    names: ["{requests,httpx,aiohttp,urllib3}.*.{request,stream}"]
    arguments: [1, url]
  - class: ssrf
    names: ["*.{get,post,put,head,goto}"]
    arguments: [0, url]
    when:
      - {of: receiver, matches: "(?i)(client|session|http|page|driver)(\\W+|_?pool)?$"}
      - {of: line, matches: "(?i)\\.(get|post|put|head|goto)\\(\\s*(url=)?[\\w.]*(url|uri|link|endpoint|webhook)\\w*\\s*[,)]"}

  - class: redirect
    names:
      - "{flask,quart,bottle,werkzeug.utils,django.shortcuts,sanic.response}.redirect"
      - "django.*.{HttpResponseRedirect,HttpResponsePermanentRedirect}"
      - "{fastapi,starlette}.*.RedirectResponse"
      - "{aiohttp,pyramid}.*.{HTTPFound,HTTPSeeOther,HTTPMovedPermanently,HTTPTemporaryRedirect}"
      - "tornado.*.redirect"
    arguments: [0, location, url, to, redirect_to]

  - class: xss
    names: ["{markupsafe,flask,jinja2}.Markup", "django.*.{mark_safe,SafeString,format_html}", "{fastapi,starlette}.*.HTMLResponse", "sanic.*.html"]
    arguments: [0, content]
    shape: text
    unless: [{of: line, matches: "\\.(unescape|striptags)\\("}]
  - class: xss
    names: ["{flask,quart}.{make_response,Response}", "django.*.{HttpResponse,HttpResponseBadRequest,HttpResponseNotFound,HttpResponseForbidden}", "tornado.web.*.{write,finish}"]
    arguments: [0, content, response]
    shape: text
    unless: [{argument: [content_type, mimetype], matches: "^(text/[^h]|[^t])"}, {of: body, matches: "(?i)(content.type|mimetype)\\W+(text/[^h]|application|image)|content-disposition"}]
  - class: xss
    names: ["{aiohttp,fastapi,starlette}.*.Response"]
    arguments: [0, text, body, content]
    shape: text
    when: [{argument: [content_type, media_type], matches: html}]
  - class: xss
    names: ["http.server.*.wfile.write"]
    arguments: [0]
    when: [{argument: [0], matches: "<\\w"}]
  - class: xss
    names: ["{flask,quart,aiohttp_jinja2}.render_template", "flask.render_template_string", "django.*.{render,render_to_string}", "*.TemplateResponse"]
    arguments: ["*"]
    shape: context

  - class: xxe
    names: ["{lxml,xml}.*.{parse,parseString,fromstring,XML,iterparse,feed}"]
    arguments: [0, source, text, string]
    when: [{of: file, matches: "(resolve_entities|load_dtd)\\s*=\\s*True|no_network\\s*=\\s*False|feature_external_ges,\\s*(True|1)"}]

misuses:
  - class: password-hash
    message: A password is hashed with a fast digest
    names: ["hashlib.{md5,sha1,sha224,sha256,sha384,sha512,sha3_256,blake2b}"]
    when: [{of: line, matches: "(?i)(md5|sha\\w+|blake2b)\\([^#]*(passw|pwd)"}]
    unless: [{argument: [usedforsecurity], matches: "False"}, {of: line, matches: "(?i)(md5|sha1)\\("}]
  - class: password-hash
    message: A password is hashed with a fast digest
    names: ["hashlib.{sha224,sha256,sha384,sha512}.update"]
    when: [{of: line, matches: "(?i)passw|pwd"}]
  - class: weak-hash
    message: MD5 and SHA-1 are broken
    names: ["hashlib.{md5,sha1}"]
    when: [{of: line, matches: &guarded "(?i)passw|pwd|token|session|secret|signature|integrity"}]
    unless: [{argument: [usedforsecurity], matches: "False"}]
  - class: weak-hash
    message: MD5 and SHA-1 are broken
    names: ["hashlib.{md5,sha1}"]
    when: [{of: function, matches: *guarded}]
    unless: [{argument: [usedforsecurity], matches: "False"}]
  - class: weak-hash
    message: Passwords are hashed with MD5 or SHA-1
    names: [<setting>.PASSWORD_HASHERS]
    when: [{of: line, matches: "^[^,]*hashers\\.(Unsalted)?(MD5|SHA1)"}]
  - class: weak-hash
    message: MD5 and SHA-1 are broken
    names: ["hashlib.{md5,sha1}", "{Crypto,Cryptodome}.Hash.{MD2,MD4,MD5,SHA,SHA1}.new", "cryptography.*.hashes.{MD5,SHA1}", "passlib.hash.{md5_crypt,des_crypt,hex_md5}.hash"]
    unless: &not-for-security
      - {argument: [usedforsecurity], matches: "^[^T]"}
      - {of: line, matches: &harmless "(?i)etag|cache|checksum|avatar|fingerprint|dedup|colou?r|uuid|oaep|mgf1|pbkdf|hmac|(_|\\b)ids?(_|\\b)|file|version|suffix|content|chunk|prompt|_md5|url|path"}
      - {of: body, matches: "(?i)websocket|cache.?key|etag|usedforsecurity=False"}
      - {of: function, matches: *harmless}
  - class: weak-hash
    message: MD5 and SHA-1 are broken
    names: [hashlib.new]
    when: [{argument: [0, name], matches: "(?i)^(md[245]|sha-?1?)$"}]
    unless: *not-for-security
  - class: weak-cipher
    message: This cipher is broken
    names: ["{Crypto,Cryptodome}.Cipher.{DES,DES3,ARC2,ARC4,Blowfish,XOR}.new", "cryptography.*.algorithms.{TripleDES,ARC4,Blowfish,IDEA}"]
  - class: weak-cipher
    message: ECB mode shows the patterns of the plain text
    names: ["cryptography.*.modes.ECB"]
  - class: weak-cipher
    message: ECB mode shows the patterns of the plain text
    names: ["{Crypto,Cryptodome}.Cipher.AES.new"]
    when: [{argument: [1, mode], matches: MODE_ECB}]
  - class: weak-cipher
    message: The key has fewer than 2048 bits
    names: ["cryptography.*.{rsa,dsa}.generate_private_key", "{Crypto,Cryptodome}.PublicKey.{RSA,DSA}.generate", "rsa.newkeys"]
    when: [{argument: [0, 1, key_size, bits], matches: "^(512|768|1024)$"}]
  - class: tls
    message: Certificate checks are switched off
    names: ["{requests,httpx}.*.{get,post,put,patch,delete,head,request,Client,AsyncClient}", "aiohttp.*.{TCPConnector,get,post}"]
    when: [{of: line, matches: "\\b(verify|verify_ssl|ssl)\\s*=\\s*False"}]
  - class: tls
    message: Certificate checks are switched off
    names: [ssl._create_unverified_context]
  - class: tls
    message: Certificate checks are switched off
    names: ["<setting>.{verify,verify_mode}"]
    when: [{of: line, matches: "(?i)(session|client|context|ctx)\\.verify(_mode)?\\s*=\\s*(False|ssl\\.CERT_NONE)"}]
  - class: unverified-token
    message: The token's signature is not checked
    names: ["{jwt,jose.jwt}.decode"]
    when: [{of: line, matches: "verify(_signature)?[\"']?\\s*[=:]\\s*False|(?i)[\"']none[\"']"}]
  - class: insecure-cookie
    message: The cookie may travel over plain HTTP
    names: ["*.set_cookie"]
    when: [{argument: [secure], matches: "^False$"}, {of: line, matches: "secure\\s*=\\s*False"}]
  - class: debug
    message: The interactive debugger is switched on
    names: ["{flask,quart,flask_socketio,connexion}.*.run", "?.run"]
    when: [{argument: [debug], matches: "^True$"}]
  - class: debug
    message: Error pages show settings and code
    names: [<setting>.DEBUG]
    when: [{of: line, matches: "=\\s*True"}, {of: file, matches: "INSTALLED_APPS|\\.config\\[.DEBUG"}]
  - class: xss
    message: Templates print every value unescaped
    names: [aiohttp_jinja2.setup, "*.Jinja2Templates"]
    when: [{argument: [autoescape], matches: "^False$"}]
