-- wrk script. Arguments: a seed, the items in a request, an item's template, and perhaps a file of ids.
-- In the template, @unit becomes a new random id, @id the file's next line, and @one_of_N a number below N.

local items, template
local ids, used = {}, 0
local random, format = math.random, string.format

local fillers = {
  unit = function() return format("%08x-%08x-%08x", random(2 ^ 31), random(2 ^ 31), random(2 ^ 31)) end,
  id = function()
    used = used % #ids + 1
    return ids[used]
  end,
}

local function fill(name)
  local filler = fillers[name]
  return filler and filler() or random(tonumber(name:sub(#"one_of_" + 1))) - 1
end

function init(args)
  math.randomseed(tonumber(args[1]))
  items, template = tonumber(args[2]), args[3]
  if args[4] then
    for line in io.lines(args[4]) do ids[#ids + 1] = line end
  end
end

function request()
  local bodies = {}
  for i = 1, items do bodies[i] = template:gsub("@([%w_]+)", fill) end
  local body = items == 1 and bodies[1] or '{"requests":[' .. table.concat(bodies, ",") .. "]}"
  return wrk.format("POST", nil, nil, body)
end

function done(summary, latency)
  local failed = summary.errors
  print(format("%d %d %d %d %d", summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
    failed.status + failed.timeout + failed.connect + failed.read + failed.write))
end
