"""The bedtime check: can the owner walk away?"""
