-- Requests for wrk. The first argument is a folder that harness.py has filled:
--   corpus    lines of prose, already escaped for JSON
--   requests  one a line: path, reply to ask the mock for, bytes of fresh text, body
-- In a body, @@ stands for the fresh text.
-- Then come a seed, a text that every response must hold, and one that none may.

local corpus, requests, threads, sent = {}, {}, {}, 0
wrong = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(arguments)
  math.randomseed(tonumber(arguments[2]))
  for line in io.lines(arguments[1] .. "/corpus") do
    table.insert(corpus, line)
  end
  for line in io.lines(arguments[1] .. "/requests") do
    local path, reply, size, body = line:match("^(%S+) (%S+) (%d+) (.*)$")
    local at = body:find("@@", 1, true)
    table.insert(requests, { path, reply, tonumber(size), body:sub(1, at - 1), body:sub(at + 2) })
  end
  expected, forbidden = arguments[3], arguments[4]
end

local function fresh(size)
  local lines, length, at = { "Page " .. math.random(1e9) }, 0, math.random(#corpus)
  while length < size do
    at = at % #corpus + 1
    table.insert(lines, corpus[at])
    length = length + #corpus[at] + 1
  end
  return table.concat(lines, "\\n")
end

function request()
  sent = sent + 1
  local path, reply, size, before, after = unpack(requests[sent % #requests + 1])
  local headers = { ["content-type"] = "application/json", ["x-reply"] = reply }
  return wrk.format("POST", path, headers, before .. fresh(size) .. after)
end

function response(status, _, body)
  if status ~= 200 or not body:find(expected, 1, true) or body:find(forbidden, 1, true) then
    wrong = wrong + 1
  end
end

function done(summary)
  local errors = summary.errors
  local failed = threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  io.write(string.format("%d %d\n", summary.requests, failed))
end
