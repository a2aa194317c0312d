"""The bridge to nvim-dap, which the tests don't install: a stand-in has its fields and events."""

from tests.support.scripted import call

DAP = """
    local after = vim.defaulttable(function() return {} end)
    local before = vim.defaulttable(function() return {} end)
    local session, line = { threads = {}, children = {} }, 0
    local function top() return { id = line, name = "total", line = line, column = 1 } end
    local function stop(reason)
      line = line + 1
      before.event_stopped.perch(session, { threadId = 1, reason = reason })
      session.stopped_thread_id, session.current_frame = 1, top()
      after.stackTrace.perch(session)
    end
    function session:event_continued() self.stopped_thread_id = nil end
    function session:request(command, _, reply)
      local variable = { name = "n", value = "471" .. line, variablesReference = 0 }
      local bodies = {
        stackTrace = { stackFrames = { top() } },
        scopes = { scopes = { { name = "Locals", variablesReference = 1 } } },
        variables = { variables = { variable } },
      }
      vim.schedule(function()
        reply(command == "evaluate" and { message = "NameError: m" } or nil, bodies[command])
        if command == "next" then stop("step") end
      end)
    end
    package.loaded["dap.utils"] = { fmt_error = function(err) return err.message end }
    package.loaded.dap = {
      listeners = { before = before, after = after },
      session = function() return session end,
    }
    vim.cmd("doautocmd User DapProgressUpdate")
    stop("breakpoint")
"""


def test_a_debugger_that_loads_late_is_inspected_and_stepped(user, model, start):
    user.write("cart.py", "n = 1\n")
    nvim = start("cart.py").allow_everything()
    nvim.turn()
    assert "debug_step" not in model.requests[0].text + " ".join(model.requests[0].tools)

    nvim.lua(DAP)
    model.play(call("debug_step", action="over"), call("debug_evaluate", expression="m"))
    nvim.turn("Look at @debug")
    assert "4711" in model.requests[1].text
    stepped, evaluated = model.requests[-1].results
    assert "4712" in stepped
    assert "NameError: m" in evaluated
