"""A check before the run: will this cap, budget, window and time limit work?"""
