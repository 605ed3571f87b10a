SUPPORT = "You help the customers of a shop. Look an order up before you change it."
SHIPPING = "You are the shipping desk. Change where orders are sent."
