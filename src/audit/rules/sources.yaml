# Where an attacker's data comes from. Calls are left out of names: `a.b().c` is `a.b.c`.
# `<request>` is any framework's request object.

aliases:
  - means: <request>
    names:
      - "{flask,flask.globals,quart,bottle,connexion,cherrypy}.request"
      - "{flask,quart,fastapi,starlette,aiohttp,sanic,falcon,litestar,pyramid,werkzeug,rest_framework}.*.Request"
      - "{fastapi,starlette,litestar}.*.WebSocket"
      - "django.*.{HttpRequest,WSGIRequest,ASGIRequest}"
      - "{django,rest_framework,aiohttp,tornado}.*.request"
      - "chalice.*.current_request"
  - means: <session>
    names: ["{flask,quart,<request>}.session", "{flask,quart}.g"]

sources:
  - from: request
    names:
      - "<request>.{args,form,values,json,get_json,data,get_data,files,cookies,headers,stream,query_string,view_args}"
      - "<request>.{GET,POST,FILES,COOKIES,META,body,query_params,path_params,read,authorization}"
      - "<request>.{query,match_info,post,text,multipart,content,rel_url,user_agent}"
      - "<request>.{params,forms,matchdict,json_body,media,get_param,get_media,get_header,get_cookie,arguments}"
      - "<request>.{receive_text,receive_json,receive_bytes,iter_text,iter_json}"
      - "tornado.*.{get_argument,get_arguments,get_query_argument,get_body_argument,get_cookie}"
      - "{flask_restful,flask_restx,flask_restplus}.*.{parse_args,payload}"
      - "django.views.*.kwargs"
      - "rest_framework.*.kwargs"
      - "{http.server,BaseHTTPServer}.*.{path,headers,rfile}"
      - "socketserver.*.rfile"
      - "aiohttp.web.WebSocketResponse.{receive,receive_str,receive_json}"
      - "cgi.FieldStorage"
      - "web.{input,data}"
      - "*.{cleaned_data,validated_data}"
      - "{wtforms,flask_wtf}.*{StringField,TextAreaField,URLField,HiddenField,PasswordField,FileField}.data"
  # These name this site, or the one that the user came from.
  - from: request
    classes: [sql, command, code, template, ldap, xpath, path, xss]
    names: ["<request>.{path,full_path,path_info,path_qs,raw_path,get_full_path,url,uri,referrer}"]
  - from: local
    classes: [sql, command, code]
    names: ["{input,raw_input}", sys.argv]
  - from: local
    classes: [command, code, template, deserialization]
    names: ["*.{fetchone,fetchall,fetchrow}"]
  - from: input
    names:
      - "streamlit.*.{text_input,text_area,chat_input,file_uploader,query_params}"
      - "socket.*.{recv,recvfrom}"
  - from: model
    names:
      - "*.completions.create"
      - "{openai,anthropic}.*.{create,acreate,parse}"
      - "litellm.{completion,acompletion}"
      - "ollama.*.{chat,generate}"
      - "google.*.generate_content"
      - "{langchain_openai,langchain_anthropic,langchain_ollama}.*.{invoke,ainvoke,predict}"
  - from: random
    names:
      - "random.{random,randint,randrange,choice,choices,sample,getrandbits,randbytes,uniform,normalvariate,gauss}"
      - "random.Random.{random,randint,randrange,choice,choices,sample,getrandbits,randbytes,uniform}"
      - "numpy.random.{rand,randint,random,choice,bytes}"
      - "uuid.uuid1"

entry_points:
  - from: request
    by: decorator
    names:
      - "*.{route,get,post,put,patch,delete,api_route,websocket,expose,before_request,before_app_request}"
      - "{bottle,litestar}.{route,get,post,put,patch,delete}"
      - "rest_framework.decorators.{api_view,action}"
      - "django.*.{login_required,permission_required,csrf_exempt,require_POST,require_GET,require_http_methods}"
      - "{flask_socketio,socketio}.*.{on,event}"
      - "socketio.on"
      - "strawberry.{field,mutation}"
      - "pyramid.view.view_config"
  - from: request
    by: call
    names:
      - "django.*.{path,re_path,url}"
      - "*.{add_url_rule,add_route,add_api_route,add_get,add_post,add_put,add_patch,add_delete}"
      - "aiohttp.web.{route,get,post,put,patch,delete}"
      - "starlette.routing.{Route,WebSocketRoute}"
  - from: request
    by: base
    names:
      - "{django,rest_framework,flask,flask_restful,flask_restx,aiohttp,sanic}.*View"
      - "rest_framework.*ViewSet"
      - "{flask_restful,flask_restx,flask_restplus}.*.Resource"
      - "{tornado,http.server}.*Handler"
      - "starlette.*Endpoint"
      - "channels.*Consumer"
    methods: ^((do_)?(?i:get|post|put|patch|delete)|list|create|retrieve|(partial_)?update|destroy|on_message|(on_)?receive(_json)?)$
  - from: request
    by: base
    names: ["graphene.{ObjectType,Mutation}"]
    methods: ^(resolve_|mutate)
  - from: request
    by: name
    names: ["*.lambda_handler", "*.{on_get,on_post,on_put}"]
  - from: input
    by: call
    names: ["gradio.{Interface,ChatInterface}", "gradio.*.{click,submit,change,upload}"]
  - from: tool
    by: decorator
    names:
      - "*.{tool,tool_plain,call_tool,read_resource,get_prompt,resource,function_tool,kernel_function,beta_tool}"
      - "*.{register_for_llm,register_for_execution}"
      - "{mcp,fastmcp}.*.prompt"
      - "{tool,function_tool}"
  - from: tool
    by: call
    names: ["*.{Tool,StructuredTool,FunctionTool,from_function,from_defaults,add_tool,function_tool,tool,register_function}"]
    arguments: [0, 1, func, fn, function, coroutine, async_fn, on_invoke_tool]
  - from: tool
    by: call
    names: ["*.{Agent,LlmAgent,AssistantAgent,create_react_agent,create_agent,bind_tools,ToolNode}"]
    arguments: [0, 1, tools, functions]
  - from: tool
    by: call
    names: ["mcp.*.Server"]
    arguments: [on_call_tool, on_read_resource, on_get_prompt]
  - from: tool
    by: base
    names: ["*.BaseTool", "smolagents.*.Tool"]
    methods: ^(_run|_arun|forward)$
