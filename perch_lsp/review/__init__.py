"""Reviews and reverts changes after Perch has made them. It knows chats only by their ids."""
