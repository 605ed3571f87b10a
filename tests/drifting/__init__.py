"""Two real environments whose data drifts, and scripted agents to score in them and in a world.

`clinic` and `helpdesk` each hold a system, its users, what agents do there, and a policy judge.
`recording` makes their traces, `real` offers them to `wmo run --env`, and `measuring` compares.
"""
