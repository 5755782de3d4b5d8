refuse_eviction()
local state = current()
return state and {state.epoch, state.seq, state.phase} or false
