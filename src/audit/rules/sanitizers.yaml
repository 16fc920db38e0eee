# What makes data safe, and what passes it on.

sanitizers:
  # The result holds nothing of the attacker's text.
  - names:
      - "{int,float,bool,complex,len,ord,hash,hex,oct,bin,id,abs,round,sum,range,type,hasattr,callable,print}"
      - "{math,hashlib,hmac,secrets,bcrypt,time,datetime,logging,uuid,decimal,mimetypes,tempfile}.*"
      - "os.path.{exists,isfile,isdir,getsize,getmtime}"
      - "os.{getenv,environ.get,stat}"
      - "*.{hexdigest,digest,hex,count,find,rfind,index,isoformat,strftime,exists,is_file,is_dir,stat,slugify}"
      - "*.{get_object_or_404,get_list_or_404,authenticate,generate_password_hash,make_password}"
      - "*.{content_length,status_code,size,pk}"
      - "{flask,quart}.{jsonify,url_for,render_template,render_template_string,redirect,send_file,send_from_directory}"
      - "django.*.{reverse,reverse_lazy,render,render_to_string,redirect,JsonResponse}"
      - "{sqlalchemy,sqlmodel}.*.{select,insert,update,delete,and_,or_,bindparam}"
      - "{psycopg,psycopg2}.sql.{Identifier,Literal}"
  - classes: [path]
    names: ["{os.path,posixpath,ntpath}.basename", "*.{secure_filename,safe_join,get_valid_filename,sanitize_filename}", "pathlib.*.{name,stem,suffix}"]
  - classes: [xss]
    names: ["{html,cgi,markupsafe,flask,jinja2,xml.sax.saxutils}.escape", "django.*.{escape,conditional_escape,escapejs,format_html,strip_tags}", "{bleach,nh3}.clean", "*.xhtml_escape", "json.dumps"]
  - classes: [xss, sql, command, ssrf, redirect, template, ldap, xpath, code]
    names: ["urllib.*.{quote,quote_plus,urlencode}", "django.utils.http.urlencode"]
  - classes: [ldap]
    names: ["*.{escape_filter_chars,escape_dn_chars,escape_rdn,filter_format}"]
  - classes: [sql]
    names: ["*.{escape_string,quote_ident,quote_name,quote_identifier}"]
  - classes: [xpath]
    names: [xml.sax.saxutils.quoteattr]

validators:
  - answer: true
    names: ["*.{isdigit,isdecimal,isnumeric,isalnum,isalpha,isidentifier}"]
  - names: ["{int,float}", "uuid.UUID", "datetime.*.{strptime,fromisoformat}", "django.*.validate_slug"]
  - classes: [sql, command, code, template, ldap, xpath, path, xss]
    names: ["ipaddress.{ip_address,ip_network,IPv4Address,IPv6Address}", "django.*.{validate_ipv4_address,validate_ipv46_address}"]
  - classes: [redirect, ssrf]
    answer: true
    names: ["*.{url_has_allowed_host_and_scheme,is_safe_url,is_global}", fnmatch.fnmatch]
  - classes: [ssrf]
    answer: false
    names: ["*.is_private"]
  - classes: [deserialization, code]
    answer: true
    names: ["{hmac,secrets}.compare_digest"]

propagators:
  - names:
      - "*.{format,format_map,join,joinpath,with_name,with_suffix,replace,sub,substitute,safe_substitute}"
      - "*.{encode,decode,decrypt,decompress,loads,load,parse,model_validate,model_validate_json,parse_obj}"
