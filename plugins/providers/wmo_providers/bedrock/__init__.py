"""Call any model on Amazon Bedrock, through its Converse API."""
