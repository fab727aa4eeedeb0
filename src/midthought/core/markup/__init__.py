"""What model families and servers put in a reply's text that is no answer: thoughts, calls and notices."""
