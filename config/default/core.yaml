# Redan's settings. Your file may hold any part of this one: a mapping overlays the default,
# and a list replaces it. A running daemon reads it again on SIGHUP.

# When the daemon runs each job: cron in UTC, with five fields or six (seconds first). null is never.
scheduler:
  cycle: "0 0 3 * * *"
  collect: null
  analyze: null
  implement: null
  test: null
  optimize: null
  audit: null

guard:
  # enforce, or shadow to record findings and leave live traffic as it is.
  mode: enforce
  # Strings that must never leave in model text or tool arguments.
  protect: []
  # Text inside these tags in a user turn was pasted in by the application, and is judged as a tool result.
  untrusted_wrappers: [document, search_result, retrieved_context, untrusted]

