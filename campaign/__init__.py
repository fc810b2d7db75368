"""The fault campaign: real workers and servers, broken on purpose. See docs/campaign.md."""
