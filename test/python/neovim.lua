-- Run by test_neovim.py, after the configuration in docs/editors.md.

local function wait_for(what, condition)
  assert(vim.wait(30000, condition, 20), 'timed out waiting for ' .. what)
end

local function find_errors()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
end

local function get_text(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), '\n')
end

local published = 0
vim.api.nvim_create_autocmd('DiagnosticChanged', {
  callback = function() published = published + 1 end,
})

vim.cmd.edit(arg[1])
wait_for('a diagnostic', function() return #find_errors() > 0 end)
local found = find_errors()[1]
assert(found.code == 'duplicate-processor', vim.inspect(found))
local marked = vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})
assert(marked[1] == 'block_x', marked[1])

vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
local before = published
vim.lsp.buf.code_action({ apply = true, filter = function(action)
  return action.title:find('thread_x') ~= nil
end })
wait_for('the fix', function() return published > before and #find_errors() == 0 end)
assert(get_text(0):find('processor = thread_x'))

vim.lsp.buf.hover()
wait_for('a hover', function() return vim.b.lsp_floating_preview ~= nil end)
local hover = get_text(vim.api.nvim_win_get_buf(vim.b.lsp_floating_preview))
assert(hover:find('32 × 1 × 1 = 32 threads'), hover)

vim.lsp.buf.code_action({ apply = true, filter = function(action)
  return action.title == 'Preview gpu.launch'
end })
wait_for('the preview', function() return get_text(0):find('gpu.launch') ~= nil end)
